"""What a redaction would remove, and what it would leave."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from adr_site.accounts.models import User
from adr_site.db.redaction_key import redaction_key
from adr_site.errors import InputError
from adr_site.text import shorten
from tasks_app.content import READ_ONLY
from tasks_app.listing.search import matching
from tasks_app.models import Flag, Task
from tasks_app.redaction.escapes import unescaped
from tasks_app.redaction.jobs import texts_of_jobs
from tasks_app.redaction.leftovers import Sighting, View, watched_parts
from tasks_app.redaction.memory import as_traces
from tasks_app.redaction.parts import parts_of
from tasks_app.redaction.places import Subject
from tasks_app.redaction.scrubbing import Finder, Removal, Scrubber, Trace, trace_of

_MOST_PARTS = 1000
_OTHER_TASKS_SHOWN, _OTHER_TASKS_READ = 20, 200


@dataclass(frozen=True)
class Proposal:
    subject: Subject
    view: View
    # What open flags mark, whether or not it was asked for.
    marked: list[str]
    passages: list[str]
    traces: list[Trace]
    # Those of these passages, and those that earlier redactions left.
    new_parts: list[Trace]
    old_parts: list[Trace]
    # The passages that are in nothing that the viewer may read.
    not_seen: list[str]

    def remaining(self) -> list[Sighting]:
        return self.view.sightings([*self.old_parts, *self.new_parts], without=self.traces)

    def may_remain_in(self) -> list[str]:
        return self.view.hidden if self.old_parts or self.new_parts else []

    def other_tasks(self) -> list[str]:
        """The shared ones whose question or criteria have a passage too. They are left alone."""
        others = Task.objects.shared().select_related("current").order_by("pk")
        if self.subject.task:
            others = others.exclude(pk=self.subject.task.pk)
        scrub = Scrubber([Removal(self.traces)], redaction_key())
        likely = (matching(others, one)[:_OTHER_TASKS_READ] for one in self.passages)
        contents = {task.key: task.latest.content for tasks in likely for task in tasks}
        found = [key for key, content in contents.items() if scrub.content(content) != content]
        return sorted(found)[:_OTHER_TASKS_SHOWN]

    def check(self) -> None:
        """A passage that matches nothing is refused, or a typing slip would pass for a redaction.

        Not so where text is hidden from the viewer: a refusal would tell them what it says.
        """
        for passage in self.not_seen:
            if not self.view.hidden or not _traces_of(passage):
                raise InputError(
                    f"{shorten(passage, 60)!r} is not in this "
                    f"{'task' if self.subject.task else 'record'}, so nothing was redacted. "
                    "Give whole words."
                )
        if not self.traces and self.old_parts:
            raise InputError("Choose the parts to remove, or all of them, or give other text.")
        if not self.traces:
            raise InputError("Nothing is marked as personal data. Give the text to remove.")
        if self.subject.task and self.subject.task.latest.is_scenario:
            task, scrub = self.subject.task, Scrubber([Removal(self.traces)], redaction_key())
            contents = [version.content for version in task.versions.all()]
            if scrub(task.key) != task.key or contents != list(map(scrub.content, contents)):
                raise InputError(READ_ONLY)


def propose(
    subject: Subject, viewer: User | None, extra: Iterable[str], *, marked: bool, parts: bool
) -> Proposal:
    """With `marked`, what open flags mark goes too. With `parts`, every part does."""
    task, view = subject.task, View(subject, viewer)
    # A part may be something else, as in "Santa Maria", so it goes only when it is asked for.
    flags = Flag.objects.personal().filter(version__task=task, redaction=None) if task else []
    marks = list(dict.fromkeys(mark["text"] for flag in flags for mark in flag.marks))
    extra = list(dict.fromkeys(filter(None, map(str.strip, extra))))
    passages = [*marks, *extra] if marked else extra

    watched = watched_parts(task) if task else {}
    old = {part.digest: part for each in watched.values() for part in each}
    traces, new = _read(passages, old)
    for stored in task.redactions.values_list("parts", flat=True) if task else ():
        for part in as_traces(stored):
            new.pop(part.digest, None)
    if parts:
        traces |= {*old.values(), *new.values()}

    going = {trace.digest for trace in traces}
    new_parts, old_parts = ([x[name] for name in x if name not in going] for x in (new, old))
    not_seen = [one for one in extra if not _is_seen(_traces_of(one), view, viewer)]
    return Proposal(subject, view, marks, passages, sorted(traces), new_parts, old_parts, not_seen)


def _read(passages: Sequence[str], old: dict[str, Trace]) -> tuple[set[Trace], dict[str, Trace]]:
    """The passages' traces, and their parts' by digest."""
    traces: set[Trace] = set()
    parts: dict[str, Trace] = {}
    for passage in passages:
        for trace in _traces_of(passage):
            # An offered part that is asked for by name still spares the ordinary word.
            offered = old.get(trace.digest) or parts.get(trace.digest)
            spares = offered and offered.spares_lower_case and not passage[0].islower()
            traces.add(trace._replace(spares_lower_case=True) if spares else trace)
        if len(parts) < _MOST_PARTS:
            parts = {part.digest: part for part in _parts_of(passage)} | parts
    return traces, parts


def _traces_of(passage: str) -> list[Trace]:
    """One that was selected in JSON or a URL also stands for what it means."""
    found = (trace_of(one, redaction_key()) for one in (passage, unescaped(passage)))
    return list({trace.digest: trace for trace in found if trace}.values())


def _parts_of(passage: str) -> Iterable[Trace]:
    key = redaction_key()
    # Where one is given twice, the one that spares nothing comes last, and wins.
    for part in sorted(parts_of(unescaped(passage)), key=lambda x: not x.spares_lower_case):
        if trace := trace_of(part.text, key):
            spares = trace.spares_lower_case or part.spares_lower_case
            yield trace._replace(spares_lower_case=spares)


def _is_seen(traces: Sequence[Trace], view: View, viewer: User | None) -> bool:
    return view.has(traces) or any(map(Finder(traces, redaction_key()), texts_of_jobs(viewer)))
