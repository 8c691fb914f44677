"""What a scenario's episode page shows. An imported episode may have any part of it, or none."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from are_gaia2.records import Result, Verdict
from environments.gaia2.models import LogEntry
from environments.gaia2.splits import changed_arguments, shown
from environments.gaia2.timeline import Mark, Timeline, lay_out
from runs.models import Details, Episode
from tasks_app.content import Criterion

_ENDINGS = {
    "finished": "ended with its last message",
    "stopped": "stopped when a turn was rejected",
    "out_of_time": "ran out of time",
    "out_of_turns": "ran out of turns",
    "error": "ended with an error",
}


@dataclass(frozen=True)
class EventLine:
    number: int
    criterion: Criterion
    # Empty when there is no verdict.
    outcome: str = ""
    reason: str = ""
    # The call that was compared with the event, and when that was due.
    call: Mark | None = None
    window: Mark | None = None

    @property
    def look(self) -> tuple[str, str]:
        """A sign and a colour."""
        looks = {"matched": ("✓", "good"), "not reached": ("–", "muted"), "": ("?", "muted")}
        return looks.get(self.outcome, ("✗", "bad"))


@dataclass(frozen=True)
class Report:
    events: list[EventLine]
    result: Result | None
    timeline: Timeline | None
    split: str
    # Each is a name, its value, and whether that is not the default.
    settings: list[tuple[str, str, bool]]

    @property
    def ending(self) -> str:
        return _ENDINGS[self.result.ending] if self.result else ""

    @property
    def matched(self) -> int:
        return sum(line.outcome == "matched" for line in self.events)

    @property
    def extra_writes(self) -> list[tuple[str, Mark | None]]:
        if not (self.result and self.timeline):
            return []
        return [
            (one.label, self.timeline.call_of(one.action, one.at))
            for one in self.result.extra_writes
        ]


def report_of(episode: Episode) -> Report:
    record = Details.objects.filter(episode=episode).values_list("record", flat=True).first() or {}
    result, timeline = None, None
    with suppress(ValidationError):
        result = Result.model_validate(record.get("result"))
    if result:
        timeline = lay_out(result.timeline, result.seconds, _step_numbers(episode))
    verdicts = {one.wording.strip(): one for one in result.verdicts} if result else {}
    stored = {one.wording: one for one in episode.grade.verdicts.all()} if episode.grade else {}
    events = []
    for number, item in enumerate(episode.version.rubric if episode.version else (), 1):
        if timeline and item.wording in verdicts:
            events.append(_line(number, item, verdicts[item.wording], timeline))
        elif plain := stored.get(item.wording):
            outcome = "matched" if plain.met else "not matched"
            events.append(EventLine(number, item, outcome, plain.reasoning))
        else:
            events.append(EventLine(number, item))
    return Report(events, result, timeline, str(record.get("split", "")), _settings(record))


def _line(number: int, criterion: Criterion, verdict: Verdict, timeline: Timeline) -> EventLine:
    call = timeline.call_of(verdict.action, verdict.at)
    window = timeline.window_of(verdict.event_id)
    outcome = verdict.outcome.replace("_", " ")
    return EventLine(number, criterion, outcome, verdict.reason, call, window)


def _step_numbers(episode: Episode) -> dict[int, int]:
    numbers = {pk: n for n, pk in enumerate(episode.steps.values_list("pk", flat=True), 1)}
    entries = LogEntry.objects.filter(episode=episode).values_list("number", "step")
    return {entry: numbers[step] for entry, step in entries}


def _settings(record: dict[str, Any]) -> list[tuple[str, str, bool]]:
    settings, models = (
        part if isinstance(part := record.get(name), dict) else {}
        for name in ("settings", "models")
    )
    changed = changed_arguments(settings)
    return [
        *((name, shown(value), True) for name, value in changed.items()),
        *((f"{role} model", str(name), True) for role, name in models.items()),
        *((name, shown(settings[name]), False) for name in sorted(settings.keys() - changed)),
    ]
