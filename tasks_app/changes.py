"""Every way in which a task changes. Each writes its own history."""

from collections.abc import Sequence

from django.db import transaction
from django.db.models import OuterRef, Subquery

from adr_site.accounts.models import User
from adr_site.errors import ConflictError, InputError, NotFoundError
from adr_site.text import storable
from tasks_app.content import Content, check_id, with_criterion_ids
from tasks_app.models import Import, Origin, Status, StatusChange, Task, Version
from tasks_app.records import rubric_to_records

_ROWS_A_QUERY = 500


def get_task(key: str) -> Task:
    tasks = Task.objects.shared().select_related("current", "accepted")
    task = tasks.filter(key=storable(key)).first()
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


@transaction.atomic
def create_tasks(contents: Sequence[tuple[str, Content]], batch: Import) -> list[Task]:
    """New candidates from (id, content) pairs, in a few queries however many there are."""
    for key, _ in contents:
        check_id(key)
    tasks = Task.objects.bulk_create(
        (Task(key=key, batch=batch) for key, _ in contents), _ROWS_A_QUERY
    )
    versions = [
        _version(task, 1, with_criterion_ids(content, []), Origin.IMPORT, batch.created_by)
        for task, (_, content) in zip(tasks, contents, strict=True)
    ]
    Version.objects.bulk_create(versions, _ROWS_A_QUERY)
    first_version = Version.objects.filter(task=OuterRef("pk")).values("pk")
    batch.tasks.filter(current=None).update(current=Subquery(first_version))
    for version in versions:
        version.task.current = version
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
    has been reviewed. `based_on` is the number of the version that the author saw.
    """
    task = lock_task(task)
    if based_on is not None:
        require_current(task, based_on)
    history = [version.rubric for version in task.versions.order_by("number").only("criteria")]
    content = with_criterion_ids(content, history)
    if content == task.latest.content:
        return task.latest
    task.current = _version(task, task.latest.number + 1, content, origin, by, note)
    task.current.save()
    task.save(update_fields=["current"])
    return task.current


@transaction.atomic
def include(task: Task, version: Version, *, by: User | None, vouched: bool = False) -> None:
    require_rubric(version.content)
    Task.objects.filter(pk=task.pk).update(
        status=Status.INCLUDED, accepted=version, is_vouched=vouched, exclusion_reason=""
    )
    _record(task, version, Status.INCLUDED, by)


@transaction.atomic
def exclude(task: Task, version: Version, *, by: User | None, reason: str = "") -> None:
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


def _version(
    task: Task, number: int, content: Content, origin: Origin, by: User | None, note: str = ""
) -> Version:
    return Version(
        task=task,
        number=number,
        task_type=content.task_type,
        question=content.question,
        criteria=rubric_to_records(content.rubric),
        reference_answer=content.reference_answer,
        sources=list(content.sources),
        asked_at=content.asked_at,
        fingerprint=content.fingerprint(),
        origin=origin,
        note=note,
        created_by=by,
    )
