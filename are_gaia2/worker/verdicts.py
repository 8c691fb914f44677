"""A verdict for each oracle event. They explain ARE's verdict on the episode, and never change it.

ARE stops at the first miss, and gives the same reason for a late call as for a wrong one.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from are.simulation.types import EventType
from are.simulation.validation.utils.event_utils import EnvAgentEventFilter

from are_gaia2.records import SEND_MESSAGE, Moment, OracleEvent, Outcome, Verdict
from are_gaia2.worker.oracle import Expected, tool_of
from are_gaia2.worker.world import World

# Given an oracle event and a call of its tool, says what is wrong with the arguments, if anything.
Fault = Callable[[Expected, Any], str]


class Comparison:
    """Pairs each oracle event with one of the agent's writes in the same turn."""

    def __init__(
        self, world: World, expected: list[Expected], judge: Any, fault: Fault, last_turn: int
    ) -> None:
        self._world, self._expected, self._judge = world, expected, judge
        self._fault, self._last_turn = fault, last_turn
        self._events = list(filter(EnvAgentEventFilter(), world.log.list_view()))
        self._turns = [0]
        for event in self._events:
            self._turns.append(self._turns[-1] + (tool_of(event) == SEND_MESSAGE))
        # Where in `_events` each oracle event, and each of the scenario's own events, took place.
        self._places = {
            e.event_id: i for i, e in enumerate(self._events) if e.event_type != EventType.AGENT
        }
        self._accepted = dict(judge.state.oracle_id_to_agent_idx) if judge else {}
        self._places |= self._accepted
        self._distances: dict[tuple[str, int], tuple[bool, float]] = {}
        self._pair()

    @property
    def writes(self) -> list[Any]:
        return [event for event in self._events if event.event_type == EventType.AGENT]

    def verdicts(self, described: list[OracleEvent]) -> list[Verdict]:
        verdicts = []
        for item, description in zip(self._expected, described, strict=True):
            outcome, reason = self._outcome(item)
            place = self._places.get(item.id)
            verdicts.append(
                Verdict(
                    event_id=item.id,
                    wording=description.wording,
                    outcome=outcome,
                    reason=reason,
                    action=None if place is None else self._action_at(place),
                    at=None if place is None else self._time_at(place),
                )
            )
        return verdicts

    def extra_writes(self) -> list[Moment]:
        """The message that ends a turn is never extra, even where the oracle sends none."""
        return [
            Moment(
                kind="call",
                at=self._world.offset(event.event_time),
                label=tool_of(event),
                action=self._action_at(place),
            )
            for place, event in enumerate(self._events)
            if event.event_type == EventType.AGENT
            and place not in self._places.values()
            and tool_of(event) != SEND_MESSAGE
        ]

    def windows(self) -> list[Moment]:
        moments = []
        for item in self._expected:
            if item.turn <= self._last_turn and (window := self._window(item)):
                at, until = map(self._world.offset, window)
                moments.append(
                    Moment(kind="window", at=at, until=until, label=item.tool, event_id=item.id)
                )
        return moments

    def _pair(self) -> None:
        """In the oracle's order, but no event takes a call that is nearer to another."""
        while waiting := [
            (item, places)
            for item in self._expected
            if item.id not in self._places and (places := self._free_places(item))
        ]:
            choices = [
                (item, min(places, key=partial(self._preference, item))) for item, places in waiting
            ]
            uncontested = (
                (item, place)
                for item, place in choices
                if not any(
                    place in places and self._distance(rival, place) < self._distance(item, place)
                    for rival, places in waiting
                )
            )
            item, place = next(uncontested, choices[0])
            self._places[item.id] = place
            placeholder = "{{" + item.id + "}}"
            if any(placeholder in other.arguments.values() for other in self._expected):
                self._distances.clear()

    def _preference(self, item: Expected, place: int) -> tuple[bool, bool, float, bool]:
        is_wrong, distance = self._distance(item, place)
        is_mistimed = bool(self._mistimed(item, place))
        return is_wrong, is_mistimed and not is_wrong, distance, is_mistimed

    def _distance(self, item: Expected, place: int) -> tuple[bool, float]:
        """Whether the judge would reject its arguments, and how unlike the oracle's they are."""
        if (item.id, place) not in self._distances:
            is_wrong = bool(self._fault_at(item, place))
            given, wanted = self._events[place].get_args(), item.arguments
            apart = sum(_unlikeness(given.get(name), wanted[name]) for name in wanted)
            self._distances[item.id, place] = is_wrong, apart / max(len(wanted), 1)
        return self._distances[item.id, place]

    def _free_places(self, item: Expected) -> list[int]:
        judged_as = getattr(item.event, "tool_name", None)
        return [
            place
            for place, event in enumerate(self._events)
            if event.event_type == EventType.AGENT
            and self._turns[place] == item.turn
            and (event.tool_name == judged_as or tool_of(event) == item.tool)
            and place not in self._places.values()
        ]

    def _outcome(self, item: Expected) -> tuple[Outcome, str]:
        place = self._places.get(item.id)
        if item.turn > self._last_turn:
            return "not_reached", f"The episode ended before the user's turn {item.turn + 1}."
        if place is None:
            return "missing", f"No successful call of {item.tool} is left for it in this turn."
        if item.id not in self._accepted:
            if fault := self._fault_at(item, place):
                return "wrong_arguments", fault
            if mistimed := self._mistimed(item, place):
                return mistimed
        at = self._time_at(place)
        unchecked = item.is_timed and not self._window(item)
        note = " Its timing is unknown: what it follows never happened." if unchecked else ""
        return "matched", f"Called at {at:g} s.{note}"

    def _fault_at(self, item: Expected, place: int) -> str:
        # A placeholder stands for what the agent's own call returned.
        for name, value in item.arguments.items():
            if isinstance(value, str) and value[:2] == "{{" and value[2:-2] in self._places:
                source = self._events[self._places[value[2:-2]]]
                item.event.action.resolved_args[name] = source.metadata.return_value
        return self._fault(item, self._events[place])

    def _mistimed(self, item: Expected, place: int) -> tuple[Outcome, str] | None:
        if self._judge is None:
            return None
        time = self._events[place].event_time
        at = self._world.offset(time)
        own = self._judge.state.turn_to_oracle_events[item.turn]
        for other in own:
            # A skipped call has a verdict of its own. An event that had yet to happen has none.
            awaited = other.event_type != EventType.AGENT
            later = self._places.get(other.event_id, place + 1 if awaited else -1) > place
            if later and other.event_id in item.parents:
                return "out_of_order", f"Called at {at:g} s, before {tool_of(other)}."
            if later and awaited and item.tool == SEND_MESSAGE:
                return "early", f"It ended the turn at {at:g} s, before {tool_of(other)}."
        if (window := self._window(item)) and not window[0] <= time <= window[1]:
            opens, closes = map(self._world.offset, window)
            reason = f"Called at {at:g} s. It was due between {opens:g} and {closes:g} s."
            return ("early" if time < window[0] else "late"), reason
        return None

    def _window(self, item: Expected) -> tuple[float, float] | None:
        if not item.is_timed or any(anchor not in self._places for anchor in item.anchors):
            return None
        times = (self._events[self._places[anchor]].event_time for anchor in item.anchors)
        origin = max(times, default=self._world.start)
        due, (before, after) = origin + item.delay, item.tolerance
        return (
            origin if before is None else max(origin, due - before),
            max(due, self._world.deadline) if after is None else due + after,
        )

    def _time_at(self, place: int) -> float:
        return self._world.offset(self._events[place].event_time)

    def _action_at(self, place: int) -> int | None:
        return self._world.log.action_of(self._events[place])


def _unlikeness(first: Any, second: Any) -> float:
    """From 0 to 1: the share of their words that only one has."""
    ours, theirs = (set(re.findall(r"\w+", str(value).lower())) for value in (first, second))
    return len(ours ^ theirs) / max(len(ours | theirs), 1)
