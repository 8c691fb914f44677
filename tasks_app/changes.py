"""Every way in which a task changes. Each writes its own history."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db import transaction
from django.db.models import OuterRef, Subquery

from adr_site.accounts.models import User
from adr_site.errors import ConflictError, InputError, NotFoundError
from adr_site.text import storable
from tasks_app.bulk_rows import ROWS_A_QUERY
from tasks_app.content import Content, check_id, with_criterion_ids
from tasks_app.flags.duplicates import Question, index_questions
from tasks_app.flags.findings import Finding, findings_in
from tasks_app.flags.flagging import flag_next_version, flags_for
from tasks_app.models import Flag, Import, Origin, Status, StatusChange, Task, Version
from tasks_app.redaction import scrubber_for


def get_task(key: str, *, viewer: User | None = None) -> Task:
    """A shared task, or with `viewer`, also one that they have yet to screen."""
    tasks = Task.objects.visible_to(viewer) if viewer else Task.objects.shared()
    task = tasks.select_related("current", "accepted").filter(key=storable(key)).first()
    if task is None:
        raise NotFoundError(f"There is no task with the id {key!r}.")
    return task


def lock_task(task: Task) -> Task:
    """The task as it is now, held until the transaction ends."""
    return Task.objects.select_for_update().get(pk=task.pk)


def require_current(task: Task, number: int) -> None:
    """Refuse a change that was made while looking at an older version."""
    latest = task.latest
    if latest.number != number:
        author = f" by {latest.created_by}" if latest.created_by else ""
        raise ConflictError(
            f"This task was changed{author} while you had it open: "
            f"it is now at version {latest.number}, and you saw version {number}."
        )


@dataclass(frozen=True)
class NewTask:
    """The slow part of creating a task, which needs no database and so no lock."""

    key: str
    version: Version
    findings: list[Finding]
    question: Question

    @classmethod
    def of(cls, key: str, content: Content) -> "NewTask":
        check_id(key)
        version = Version(number=1, origin=Origin.IMPORT)
        version.content = with_criterion_ids(content, [])
        return cls(key, version, findings_in(content), Question.of(content.question))


def create_tasks(contents: Sequence[tuple[str, Content]], batch: Import) -> list[Task]:
    """New candidates, with their flags, from (id, content) pairs."""
    return save_tasks([NewTask.of(key, content) for key, content in contents], batch)


@transaction.atomic
def save_tasks(new: Sequence[NewTask], batch: Import) -> list[Task]:
    tasks = Task.objects.bulk_create((Task(key=one.key, batch=batch) for one in new), ROWS_A_QUERY)
    for task, one in zip(tasks, new, strict=True):
        one.version.task, one.version.created_by = task, batch.created_by
    Version.objects.bulk_create((one.version for one in new), ROWS_A_QUERY)
    first_version = Version.objects.filter(task=OuterRef("pk")).values("pk")
    batch.tasks.filter(current=None).update(current=Subquery(first_version))
    for task, one in zip(tasks, new, strict=True):
        task.current = one.version
    flags = [flag for one in new for flag in flags_for(one.version, one.findings)]
    flags += index_questions([(one.version, one.question) for one in new], batch.pk)
    Flag.objects.bulk_create(flags, ROWS_A_QUERY)
    return tasks


@transaction.atomic
def add_version(
    task: Task,
    content: Content,
    *,
    origin: Origin,
    by: User | None,
    based_on: int | None = None,
    note: str = "",
) -> Version:
    """Make `content` the task's newest version, unless it already is.

    For an included task the new version is a proposal, and releases keep the accepted one until it
    has been reviewed. `based_on` is the number of the version that the author saw. Text that was
    redacted from the task is left out.
    """
    task = lock_task(task)
    if based_on is not None:
        require_current(task, based_on)
    history = [version.rubric for version in task.versions.order_by("number").only("criteria")]
    scrub, previous = scrubber_for(task), task.latest
    content = with_criterion_ids(scrub.content(content), history)
    if content == previous.content:
        return previous
    version = Version(
        task=task, number=previous.number + 1, origin=origin, note=scrub(note), created_by=by
    )
    version.content = content
    version.save()
    task.current = version
    task.save(update_fields=["current"])
    flag_next_version(version, previous)
    return version


@transaction.atomic
def include(task: Task, version: Version, *, by: User | None, vouched: bool = False) -> None:
    require_rubric(version.content)
    Task.objects.filter(pk=task.pk).update(
        status=Status.INCLUDED, accepted=version, is_vouched=vouched, exclusion_reason=""
    )
    _record(task, version, Status.INCLUDED, by)


@transaction.atomic
def exclude(task: Task, version: Version, *, by: User | None, reason: str = "") -> None:
    reason = scrubber_for(task)(reason) if reason else ""
    Task.objects.filter(pk=task.pk).update(status=Status.EXCLUDED, exclusion_reason=reason)
    _record(task, version, Status.EXCLUDED, by, reason)


@transaction.atomic
def reopen(task: Task, version: Version, *, by: User | None) -> None:
    """Make the task a candidate again."""
    Task.objects.filter(pk=task.pk).update(
        status=Status.CANDIDATE, is_vouched=False, exclusion_reason=""
    )
    _record(task, version, Status.CANDIDATE, by)


def require_rubric(content: Content) -> None:
    if not content.rubric:
        raise InputError("a task with no rubric cannot be included, as no answer could be graded.")


def _record(task: Task, version: Version, status: Status, by: User | None, why: str = "") -> None:
    StatusChange.objects.create(
        task=task, version=version, status=status, reason=why, created_by=by
    )
