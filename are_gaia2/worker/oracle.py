"""A scenario's oracle events, with what each depends on and when it is due."""

import inspect
import json
from dataclasses import dataclass
from typing import Any

from are.simulation.types import EventType, OracleEvent

from are_gaia2 import records
from are_gaia2.worker.loading import Loaded
from are_gaia2.worker.world import stamp

LONGEST_VALUE = 300


@dataclass(frozen=True)
class Expected:
    """One oracle event. `event` is ARE's record of it."""

    id: str
    turn: int
    event: Any
    arguments: dict[str, Any]
    parents: list[str]  # Those that the judge holds it to: the ones in its own turn.
    # It is due `delay` seconds after the last of `anchors`, or after the start if there are none.
    anchors: list[str]
    delay: float
    # The seconds before and after that in which it counts. None is no limit.
    tolerance: tuple[float | None, float | None] = (None, None)

    @property
    def tool(self) -> str:
        return tool_of(self.event)

    @property
    def is_timed(self) -> bool:
        return self.tolerance != (None, None)


def tool_of(event: Any) -> str:
    """The name that agents use. The judge has the app's class where this has its name."""
    return f"{event.app_name()}__{event.function_name()}"


def expected_of(loaded: Loaded) -> list[Expected]:
    """In an order that puts each after those it depends on. Call it before the play begins."""
    if loaded.judge is None:
        return [_of_demo(e) for e in loaded.scenario.events if isinstance(e, OracleEvent)]
    state = loaded.judge.state
    return [
        _of_judge(loaded.judge, turn, event)
        for turn, events in enumerate(state.turn_to_oracle_events)
        for event in events
        if event.event_type == EventType.AGENT
    ]


def _of_demo(oracle: Any) -> Expected:
    event = oracle.make_event(None)
    parents = [parent.event_id for parent in oracle.dependencies]
    delay = oracle.event_relative_time or 0
    return Expected(oracle.event_id, 0, event, _given(event), parents, parents, delay)


def _of_judge(judge: Any, turn: int, event: Any) -> Expected:
    """The timing is that of ARE's `AgentEventJudge.check_time`."""
    state, config = judge.state, judge.config
    parents = sorted(state.turn_to_oracle_graph[turn][event.event_id])
    times = {e.event_id: e.event_time for e in state.turn_to_oracle_events[turn]}
    absolute = event.absolute_event_time is not None
    origin = max((times[p] for p in parents if not absolute), default=state.scenario_start_time)
    anchors = [p for p in parents if not absolute and times[p] == origin]
    delay = event.event_time - origin
    comparator = event.event_time_comparator and event.event_time_comparator.value
    timed = absolute or comparator or delay > config.check_time_threshold_seconds
    tolerance = (
        config.pre_event_tolerance_seconds if timed and comparator != "LESS_THAN" else None,
        config.post_event_tolerance_seconds if timed and comparator != "GREATER_THAN" else None,
    )
    return Expected(event.event_id, turn, event, _given(event), parents, anchors, delay, tolerance)


def _given(event: Any) -> dict[str, Any]:
    """The arguments that differ from their defaults, with placeholders as they were written."""
    parameters = inspect.signature(event.action.function).parameters
    given = {
        name: value
        for name, value in event.action.args.items()
        if name not in ("self", "kwargs") and value != parameters[name].default
    }
    return dict(json.loads(json.dumps(given, default=str)))


def describe(expected: list[Expected], loaded: Loaded) -> list[records.OracleEvent]:
    names = {event.event_id: _name(event) for event in loaded.scenario.events}
    described: list[records.OracleEvent] = []
    for item in expected:
        wording = first = _wording(item, names, loaded.scenario.start_time)
        repeat = 1
        while any(other.wording == wording for other in described):
            repeat += 1
            wording = f"{first} (call {repeat})"
        described.append(
            records.OracleEvent(
                id=item.id,
                turn=item.turn + 1,
                tool=item.tool,
                arguments=item.arguments,
                wording=wording,
            )
        )
    return described


def _name(event: Any) -> str:
    if isinstance(event, OracleEvent):
        return f"{event.action_desc.app}__{event.action_desc.function}"
    if not hasattr(event, "function_name"):
        return "a condition"
    is_message = event.function_name() == "send_message_to_agent"
    return "the user's message" if is_message else tool_of(event)


def _wording(item: Expected, names: dict[str, str], start: float) -> str:
    if item.tool == records.SEND_MESSAGE:
        content = item.arguments.get("content")
        text = f"Tells the user {_shown(content)}" if content else "Replies to the user"
    else:
        listed = ", ".join(f"{name} = {_shown(value)}" for name, value in item.arguments.items())
        text = f"Calls {item.tool} with {listed}" if listed else f"Calls {item.tool}"
    if not item.is_timed:
        return text
    before, after = item.tolerance
    earliest, latest = max(0, item.delay - (before or 0)), item.delay + (after or 0)
    if before is None:
        span = f"within {latest:g} s"
    else:
        span = f"at least {earliest:g} s" if after is None else f"{earliest:g} to {latest:g} s"
    origin = " and ".join(names[anchor] for anchor in item.anchors)
    return f"{text}, {span} after {origin or f'the start ({stamp(start)})'}"


def _shown(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= LONGEST_VALUE else f"{text[:LONGEST_VALUE]}…"
