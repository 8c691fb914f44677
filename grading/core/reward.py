"""The reward formula: signed points met over positive points, clamped to [0, 1]."""

import math
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Tally:
    earned: float
    penalties: float
    possible: float

    @property
    def ratio(self) -> float:
        return (self.earned - self.penalties) / self.possible

    @property
    def reward(self) -> float:
        return min(1.0, max(0.0, self.ratio))


def tally(verdicts: Iterable[tuple[float, bool]]) -> Tally:
    """Add up (points, met) pairs, one for every criterion of a rubric."""
    pairs = list(verdicts)
    possible = math.fsum(points for points, _ in pairs if points > 0)
    if not possible:
        raise ValueError("A rubric with no positive points gives no reward.")
    return Tally(
        earned=math.fsum(points for points, met in pairs if met and points > 0),
        penalties=math.fsum(-points for points, met in pairs if met and points < 0),
        possible=possible,
    )
