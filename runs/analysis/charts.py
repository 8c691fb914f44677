"""A run's rewards as charts. Places are in per cent, which SVG takes at any width."""

from dataclasses import dataclass
from typing import Any

from django.db.models import Max, Min, QuerySet

from runs.analysis.counting import counted
from runs.models import Episode

_BINS = 10
_POINTS = 20
# Room above the tallest column for its count.
_TALLEST = 86


@dataclass(frozen=True)
class Column:
    low: float
    high: float
    count: int
    left: float
    height: float

    @property
    def top(self) -> float:
        return round(100 - self.height, 2)

    @property
    def middle(self) -> float:
        return self.left + 4.5

    @property
    def label(self) -> str:
        return str(self.count) if self.count < 10_000 else f"{self.count / 1000:.0f}k"


@dataclass(frozen=True)
class Point:
    """Neighbouring episodes, taken together."""

    x: float
    y: float
    mean: float
    count: int
    first: int
    last: int


@dataclass(frozen=True)
class Trend:
    title: str
    unit: str
    points: list[Point]
    ends: tuple[str, str]
    correlation: float | None
    joined: bool

    @property
    def segments(self) -> list[tuple[Point, Point]]:
        return list(zip(self.points, self.points[1:], strict=False)) if self.joined else []


@dataclass(frozen=True)
class Charts:
    histogram: list[Column]
    # Another environment's rewards, imported, need not lie between 0 and 1.
    off_the_scale: int
    trends: list[Trend]


def reward_charts(
    episodes: QuerySet[Episode], measure: str, *, by_length: bool = True
) -> Charts | None:
    import numpy as np

    rewarded = episodes.annotate(value=counted(measure)).filter(value__isnull=False)
    in_training = rewarded.filter(training_step__isnull=False).exists()
    in_order = rewarded.order_by() if in_training else rewarded.order_by("started_at", "pk")
    rows = np.array(list(in_order.values_list("value", "answer_length", "training_step")), float)
    if not len(rows):
        return None
    rewards, lengths, steps = rows.T
    trends = []
    if by_length:
        # Answers only: a 0 at no length would pass for a judge that favours long answers.
        trends.append(_trend("Reward against length", "characters", lengths, rewards, joined=False))
    if in_training:
        trends.append(_trend("Reward against training step", "steps", steps, rewards))
    elif rewarded.filter(ended_at__isnull=False).exists():  # An imported run may have no times.
        order = np.arange(1.0, len(rewards) + 1)
        span = rewarded.aggregate(first=Min("started_at"), last=Max("started_at"))
        ends = (f"{span['first']:%Y-%m-%d %H:%M}", f"{span['last']:%Y-%m-%d %H:%M}")
        trends.append(_trend("Reward over time", "in order of start", order, rewards, ends))
    off_the_scale = int(((rewards < 0) | (rewards > 1)).sum())
    return Charts(_histogram(rewards), off_the_scale, [trend for trend in trends if trend])


def interval_scale(value: float, interval: tuple[float, float]) -> dict[str, float]:
    """Places on an axis that has 0 in its middle."""
    reach = 1.15 * max(0.05, *map(abs, interval))
    low, point, high = (round(50 + 50 * x / reach, 2) for x in (interval[0], value, interval[1]))
    return {"left": low, "width": round(high - low, 2), "point": point}


def _histogram(rewards: Any) -> list[Column]:
    import numpy as np

    # Rounded first, or 0.3, which is a little less in binary, would fall in the bin below.
    bins = np.floor(np.round(rewards * _BINS, 9)).clip(0, _BINS - 1).astype(int)
    counts = np.bincount(bins, minlength=_BINS).tolist()
    return [
        Column(
            low=index / _BINS,
            high=1 if index == _BINS - 1 else round((index + 1) / _BINS - 1e-6, 6),
            count=count,
            left=index * 100 / _BINS + 0.5,
            height=round(_TALLEST * count / max(counts), 2),
        )
        for index, count in enumerate(counts)
    ]


def _trend(
    title: str,
    unit: str,
    xs: Any,
    rewards: Any,
    ends: tuple[str, str] | None = None,
    *,
    joined: bool = True,
) -> Trend | None:
    import numpy as np

    known = ~np.isnan(xs)
    order = np.argsort(xs[known], kind="stable")
    xs, rewards = xs[known][order], rewards[known][order]
    if not len(xs):
        return None
    # Groups of about the same size, which never split the episodes that share a value.
    starts = np.unique(np.searchsorted(xs, xs[np.arange(_POINTS) * len(xs) // _POINTS]))
    groups = list(zip(np.split(xs, starts[1:]), np.split(rewards, starts[1:]), strict=True))
    left, right = groups[0][0].mean(), groups[-1][0].mean()
    points = [
        Point(
            x=round(100 * float((x.mean() - left) / (right - left)), 2) if right > left else 50,
            y=round(100 * (1 - float(y.mean().clip(0, 1))), 2),
            mean=float(y.mean()),
            count=len(x),
            first=int(x[0]),
            last=int(x[-1]),
        )
        for x, y in groups
    ]
    varies = len(xs) > 2 and np.ptp(xs) > 0 and np.ptp(rewards) > 1e-9
    correlation = float(np.corrcoef(xs, rewards)[0, 1]) if varies else None
    return Trend(
        title, unit, points, ends or (f"{left:,.0f}", f"{right:,.0f}"), correlation, joined
    )
