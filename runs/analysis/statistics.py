"""A mean with its interval. Seeded, so that the same data always gives the same figures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

RESAMPLES = 10_000
# With this many values the bootstrap agrees with the t interval, which costs nothing.
_PLENTY = 2_000
_DRAWS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Estimate:
    value: float
    # The 95% interval. There is none from a single value.
    interval: tuple[float, float] | None
    count: int


def mean_with_interval(
    values: Sequence[float], seed: int = 0, resamples: int = RESAMPLES
) -> Estimate | None:
    """An expanded percentile bootstrap: the plain one is too narrow for a few dozen tasks."""
    import numpy as np
    from scipy.special import stdtrit

    sample = np.asarray(values, dtype=float)
    count = len(sample)
    if count < 2:
        return Estimate(float(sample[0]), None, 1) if count else None
    mean, t = float(sample.mean()), float(stdtrit(count - 1, 0.975))
    if count > _PLENTY:
        margin = t * float(sample.std(ddof=1)) / count**0.5
        return Estimate(mean, (mean - margin, mean + margin), count)
    means = _resampled(count, seed, resamples, lambda picks: sample[picks].mean(axis=1))
    tail = NormalDist().cdf(-t * (count / (count - 1)) ** 0.5)
    low, high = np.quantile(means, [tail, 1 - tail])
    return Estimate(mean, (float(low), float(high)), count)


def _resampled(
    count: int,
    seed: int,
    resamples: int,
    statistic: Callable[["NDArray[np.int64]"], "NDArray[np.float64]"],
) -> "NDArray[np.float64]":
    import numpy as np

    random = np.random.default_rng(seed)
    rows = max(1, _DRAWS_AT_ONCE // count)
    sizes = [min(rows, resamples - done) for done in range(0, resamples, rows)]
    return np.concatenate([statistic(random.integers(count, size=(n, count))) for n in sizes])
