"""The parts of redacted passages that remain, and the flag that stays while they do.

Nothing here depends on what a text says unless the viewer may read it. Otherwise redacting a
guess would tell a reviewer whether an answer, or a review that they must not see, contains it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from adr_site.accounts.models import User
from adr_site.db.redaction_key import redaction_key
from tasks_app.flags.findings import Mark
from tasks_app.models import Flag, FlagKind, Redaction, Task, Version
from tasks_app.redaction.memory import as_traces
from tasks_app.redaction.places import (
    VERSION_PARTS,
    Subject,
    TextCollector,
    places_of,
    scrubbed_part,
)
from tasks_app.redaction.scrubbing import Finder, Trace, unescaped

LABEL = "part of redacted text"
_CONTEXT, _EXAMPLES = 30, 5


@dataclass
class Sighting:
    text: str
    places: list[str] = field(default_factory=list)
    # Each different stretch of words around it, in the places that may be quoted.
    examples: list[str] = field(default_factory=list)
    more_examples: int = 0

    def add_example(self, example: str) -> None:
        if len(self.examples) < _EXAMPLES:
            self.examples.append(example)
        else:
            self.more_examples += 1


class View:
    """What one person may read of a subject. Without a viewer, all of it."""

    def __init__(self, subject: Subject, viewer: User | None) -> None:
        self._places, self._viewer = places_of(subject), viewer

    @cached_property
    def hidden(self) -> list[str]:
        """The places that hold something which the viewer may not read."""
        names = (place.name for place in self._places if place.is_hidden_from(self._viewer))
        return list(dict.fromkeys(names))

    def has(self, traces: Iterable[Trace]) -> bool:
        find = Finder(traces, redaction_key())
        return any(find(text) for texts in self._texts for text in texts)

    def sightings(self, traces: Sequence[Trace], without: Sequence[Trace] = ()) -> list[Sighting]:
        """Each spelling once. Those inside a passage of `without` do not count."""
        find, find_others = Finder(traces, redaction_key()), Finder(without, redaction_key())
        found: dict[str, Sighting] = {}
        quoted: set[tuple[str, str]] = set()
        for place, texts in zip(self._places, self._texts if traces else (), strict=False):
            for text in texts:
                spans = find(text)
                others = find_others(text) if spans else []
                for start, end in spans:
                    if any(first <= start and end <= last for first, last in others):
                        continue
                    spelling = _on_one_line(text[start:end])
                    one = found.setdefault(spelling, Sighting(spelling))
                    if place.name not in one.places:
                        one.places.append(place.name)
                    example = _on_one_line(text[max(0, start - _CONTEXT) : end + _CONTEXT])
                    if place.may_be_quoted and (spelling, example) not in quoted:
                        quoted.add((spelling, example))
                        one.add_example(example)
        return list(found.values())

    @cached_property
    def _texts(self) -> list[list[str]]:
        return [place.texts(self._viewer) for place in self._places]


def watched_parts(task: Task) -> dict[Redaction, list[Trace]]:
    """Each redaction's parts that nobody has yet redacted or dismissed as harmless."""
    redactions = list(task.redactions.order_by("pk"))
    gone = {trace.digest for one in redactions for trace in as_traces(one.traces)}
    flags = Flag.objects.filter(redaction__in=redactions, dismissed_at__isnull=False)
    dismissed = set(flags.values_list("redaction", flat=True))
    watched = {
        one: [part for part in as_traces(one.parts) if part.digest not in gone]
        for one in redactions
        if one.pk not in dismissed
    }
    return {redaction: parts for redaction, parts in watched.items() if parts}


def flag_leftovers(task: Task, view: View) -> None:
    """The flag goes only when whoever redacts can see that nothing remains."""
    flags = Flag.objects.filter(redaction__task=task)
    flags.open().delete()
    # A dismissed flag stays, to record the dismissal. Its marks are brought up to date.
    for flag in flags.select_related("version", "redaction"):
        assert flag.redaction
        flag.marks = _marks(flag.version, as_traces(flag.redaction.parts))
        flag.save(update_fields=["marks"])
    for redaction, parts in watched_parts(task).items():
        places = [place for one in view.sightings(parts) for place in one.places]
        if places or view.hidden:
            message = _message(places, view.hidden)
            Flag.objects.bulk_create(
                _flag(version, redaction, message, _marks(version, parts))
                for version in task.versions.all()
            )


def flag_leftovers_in(version: Version) -> None:
    """A task's new version takes over such flags, and gets one if it brings a part back."""
    for redaction, parts in watched_parts(version.task).items():
        marks, earlier = _marks(version, parts), redaction.flags.order_by("pk").last()
        places = [VERSION_PARTS[mark["field"]] for mark in marks]
        if marks:
            _flag(version, redaction, _message(places, []), marks).save()
        elif earlier:
            message = "Parts of redacted text may remain outside this version."
            _flag(version, redaction, message, []).save()


def _flag(version: Version, redaction: Redaction, message: str, marks: list[Mark]) -> Flag:
    kind = FlagKind.PERSONAL_DATA
    return Flag(version=version, kind=kind, redaction=redaction, message=message, marks=marks)


def _message(places: Sequence[str], hidden: Sequence[str]) -> str:
    unread = " or ".join(name for name in hidden if name not in places)
    claims = [f"remain in {', '.join(dict.fromkeys(places))}"] if places else []
    claims += [f"may remain in {unread}"] if unread else []
    return f"Parts of redacted text {', and '.join(claims)}."


def _marks(version: Version, parts: Sequence[Trace]) -> list[Mark]:
    """Only what the version itself still says, so a mark keeps and shows nothing more."""
    find = Finder(parts, redaction_key())
    marks = []
    for part in VERSION_PARTS:
        reader = TextCollector()
        scrubbed_part(version.content, part, reader)
        found = dict.fromkeys(text[slice(*span)] for text in reader.texts for span in find(text))
        marks += [{"field": part, "text": text, "label": LABEL} for text in found]
    return marks


def _on_one_line(text: str) -> str:
    return " ".join(unescaped(text).split())
