"""The dashboard's figures as lengths in per cent, which its SVG charts take at any width."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from review.dashboard.progress import TypeProgress

# Room above the tallest column for its figure.
_TALLEST = 84


@dataclass(frozen=True)
class Bar:
    label: Any
    count: int
    start: float
    length: float


@dataclass(frozen=True)
class Column:
    label: Any
    count: int
    left: float
    middle: float
    width: float
    top: float
    height: float


def stacked(row: TypeProgress) -> list[Bar]:
    parts = {"included": row.included, "excluded": row.excluded, "waiting": row.waiting}
    bars, before = [], 0
    for label, count in parts.items():
        bars.append(Bar(label, count, _share(before, row.total), _share(count, row.total)))
        before += count
    return bars


def ranked(counts: Sequence[tuple[Any, int]]) -> list[Bar]:
    most = max((count for _, count in counts), default=0)
    return [Bar(label, count, 0, _share(count, most)) for label, count in counts]


def columns(counts: Sequence[tuple[Any, int]]) -> list[Column]:
    step = 100 / len(counts)
    return [
        Column(
            bar.label,
            bar.count,
            left=round((index + 0.15) * step, 2),
            middle=round((index + 0.5) * step, 2),
            width=round(0.7 * step, 2),
            top=round(100 - bar.length * _TALLEST / 100, 2),
            height=round(bar.length * _TALLEST / 100, 2),
        )
        for index, bar in enumerate(ranked(counts))
    ]


def place_of_alpha(alpha: float) -> float:
    """On a scale from 0 to 1. Worse than chance stands at its left end."""
    return round(100 * max(0, alpha), 2)


def _share(count: int, total: int) -> float:
    return round(100 * count / total, 2) if total else 0
