"""Removing personal data from a task for good. Nothing else rewrites history."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from functools import cache

from django.db import transaction
from django.utils import timezone
from django.utils.crypto import salted_hmac

from adr_site.accounts.models import User
from adr_site.database import one_at_a_time
from adr_site.errors import InputError
from adr_site.prepared import Select
from adr_site.text import shorten
from tasks_app.content import READ_ONLY
from tasks_app.flags.flagging import flag_rewritten
from tasks_app.models import Flag, Redaction, Release, RubricCheck, Task, Version
from tasks_app.releases import RELEASE_LOCK
from tasks_app.scrubbing import Scrubber, Trace, trace_of
from tasks_app.search import reindex_words
from tasks_app.signals import task_redacted

_TIMES = Select(lambda task: Redaction.objects.filter(task=task).values_list("created_at"))


def scrubber_for(task: Task) -> Scrubber:
    """Removes whatever has been redacted from the task, from any text that would bring it back."""
    steps = [redaction.traces for redaction in task.redactions.order_by("pk")]
    return Scrubber(([Trace(*trace) for trace in step] for step in steps), _key())


def redact_again(task_id: int, since: datetime) -> None:
    """For work that began at `since`: a redaction made meanwhile reaches what it has stored."""
    if any(made >= since for [made] in _TIMES.all(task_id)):
        transaction.on_commit(lambda: _announce_again(task_id), robust=True)


def redact_all_again(since: datetime) -> None:
    """Like `redact_again`, for work on any number of tasks."""
    recent = Redaction.objects.filter(created_at__gte=since)
    for task_id in set(recent.values_list("task", flat=True)):
        redact_again(task_id, since)


def _take_effect(redaction: Redaction) -> None:
    """Until it committed, other work could read the old words, and store them unseen."""
    Redaction.objects.filter(pk=redaction.pk).update(created_at=timezone.now())
    _announce_again(redaction.task_id)


@one_at_a_time(RELEASE_LOCK)
def _announce_again(task_id: int) -> None:
    task = Task.objects.select_for_update(no_key=True).get(pk=task_id)
    task_redacted.send(Task, task=task, scrub=scrubber_for(task))


def questions_of(task: Task, questions: Iterable[str], scrub: Callable[[str], str]) -> list[str]:
    """Those that the task asks, or asked before it was redacted."""
    asked = {tuple(version.question.split()) for version in task.versions.all()}
    return [question for question in questions if tuple(scrub(question).split()) in asked]


def finder_by_old_question() -> Callable[[str], Task | None]:
    """Finds the redacted task that once asked a question, as an older file still has it."""
    tasks = Task.objects.shared().filter(redactions__isnull=False).distinct().order_by("pk")
    known = [(task, scrubber_for(task)) for task in tasks.prefetch_related("versions")]

    @cache
    def find(question: str) -> Task | None:
        return next((task for task, scrub in known if questions_of(task, [question], scrub)), None)

    return find


@one_at_a_time(RELEASE_LOCK)
def redact_task(
    task: Task, *, by: User | None, extra: Iterable[str] = (), marked: bool = True
) -> Redaction:
    """Remove what open personal-data flags mark, in any version, and the `extra` passages.

    Without `marked`, only `extra` goes. Versions keep their numbers, and releases their names.
    """
    task = Task.objects.select_for_update().get(pk=task.pk)
    versions = list(task.versions.order_by("number"))
    if versions[-1].is_scenario:
        raise InputError(READ_ONLY)
    flags = Flag.objects.personal().filter(version__task=task) if marked else ()
    found = (trace_of(mark["text"], _key()) for flag in flags for mark in flag.marks)
    traces = {trace for trace in found if trace}
    traces |= {_selected(passage, task, versions) for passage in extra if passage.strip()}
    if not traces:
        raise InputError("Nothing is marked as personal data. Give the text to remove.")

    scrub = Scrubber([traces], _key())
    rewritten = [version for version in versions if _rewrite(version, scrub)]
    _scrub_history(task, scrub)
    flag_rewritten(task, versions)
    reindex_words(versions[-1], purge=True)
    Release.objects.filter(items__version__in=rewritten).update(redacted_at=timezone.now())
    redaction = task.redactions.create(traces=sorted(traces), created_by=by)
    task_redacted.send(Task, task=task, scrub=scrub)
    transaction.on_commit(lambda: _take_effect(redaction), robust=True)
    return redaction


def _selected(passage: str, task: Task, versions: Sequence[Version]) -> Trace:
    """A passage that matches nothing is refused, or a typing slip would pass for a redaction."""
    if trace := trace_of(passage, _key()):
        scrub = Scrubber([[trace]], _key())
        notes = [one.note for one in versions] + [one.reason for one in task.status_changes.all()]
        if any(scrub(note) != note for note in notes) or any(
            scrub.content(version.content) != version.content for version in versions
        ):
            return trace
    raise InputError(
        f"{shorten(passage, 60)!r} is not in this task, so nothing was redacted. Give whole words."
    )


def _rewrite(version: Version, scrub: Scrubber) -> bool:
    before = version.content
    version.content = scrub.content(before)
    version.note = scrub(version.note)
    version.save()
    return version.content != before


def _scrub_history(task: Task, scrub: Scrubber) -> None:
    task.exclusion_reason = scrub(task.exclusion_reason)
    task.save(update_fields=["exclusion_reason"])
    for change in task.status_changes.exclude(reason=""):
        change.reason = scrub(change.reason)
        change.save(update_fields=["reason"])
    for check in RubricCheck.objects.filter(version__task=task):
        check.problems = [one | {"message": scrub(one["message"])} for one in check.problems]
        check.save(update_fields=["problems"])


def _key() -> bytes:
    return salted_hmac("redaction", "", algorithm="sha256").digest()
