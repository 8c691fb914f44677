"""An episode's moments, laid out along simulated time. Places are percentages of the width."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from are_gaia2.records import Moment

_LANES = {
    "Agent": ("turn", "wait", "app_agent"),
    "Calls": ("call",),
    "Events": ("user", "event"),
}
_MOST_TICKS = 7
_NARROWEST = 0.25


@dataclass(frozen=True)
class Mark:
    moment: Moment
    x: str
    width: str
    # The number of the step that it belongs to.
    step: int | None

    @property
    def when(self) -> str:
        at, until = self.moment.at, self.moment.until
        return f"{at:,.1f} s" if until is None else f"{at:,.1f} to {until:,.1f} s"


@dataclass(frozen=True)
class Timeline:
    marks: list[Mark]
    # Each is a place and its seconds.
    ticks: list[tuple[str, str]]
    # The line ends soon after the episode, so the time limit is often beyond it.
    limit: Mark | None
    shows_limit: bool

    @property
    def lanes(self) -> dict[str, list[Mark]]:
        return {
            name: [mark for mark in self.marks if mark.moment.kind in kinds]
            for name, kinds in _LANES.items()
        }

    @property
    def has_app_agents(self) -> bool:
        return any(mark.moment.kind == "app_agent" for mark in self.marks)

    def window_of(self, event_id: str) -> Mark | None:
        windows = (mark for mark in self.marks if mark.moment.kind == "window")
        return next((mark for mark in windows if mark.moment.event_id == event_id), None)

    def call_of(self, action: int | None, at: float | None) -> Mark | None:
        """One action holds all the calls that an app agent made for it."""
        calls = (mark for mark in self.lanes["Calls"] if mark.moment.action == action)
        nearest = min(calls, key=lambda mark: abs(mark.moment.at - (at or 0)), default=None)
        return None if action is None else nearest


def lay_out(moments: Sequence[Moment], seconds: float, steps: Mapping[int, int]) -> Timeline:
    """`steps` gives the step's number for each entry of the log."""
    span = 1.04 * max(seconds, *_ends(moments), 1)

    def place(time: float) -> float:
        return 100 * min(max(time, 0), span) / span

    def mark(moment: Moment) -> Mark:
        width = max(place(moment.until or moment.at) - place(moment.at), _NARROWEST)
        step = None if moment.action is None else steps.get(moment.action)
        return Mark(moment, f"{place(moment.at):.2f}%", f"{width:.2f}%", step)

    marks = [mark(moment) for moment in moments]
    limit = next((one for one in marks if one.moment.kind == "deadline"), None)
    gap = _round_gap(span / _MOST_TICKS)
    ticks = [(f"{place(n * gap):.2f}%", f"{n * gap:,.10g}") for n in range(int(span / gap) + 1)]
    return Timeline(marks, ticks, limit, shows_limit=bool(limit and limit.moment.at <= span))


def _ends(moments: Sequence[Moment]) -> Iterator[float]:
    """A window that stays open runs off the line, or it would squeeze the episode into a corner."""
    deadline = next((moment.at for moment in moments if moment.kind == "deadline"), math.inf)
    for moment in moments:
        end = moment.until or moment.at
        if moment.kind != "deadline":
            yield moment.at if moment.kind == "window" and end >= deadline else end


def _round_gap(least: float) -> float:
    power: float = 10 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
