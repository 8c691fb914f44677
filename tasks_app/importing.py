"""Bringing a task file in: all of it, or none."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from adr_site.accounts.models import User
from adr_site.database import one_at_a_time
from adr_site.errors import InputError
from adr_site.files.reading import Row, blamed_on, read_rows
from adr_site.progress import Progress, no_progress, tracked
from tasks_app import changes
from tasks_app.content import Content, check_id
from tasks_app.models import Import, Origin, Status, Task
from tasks_app.records import content_from_record, read_id, read_text
from tasks_app.redaction import scrubber_for


class Outcome(StrEnum):
    NEW = "new"
    UPDATED = "updated"
    PROPOSED = "changed and waiting for review"
    UNCHANGED = "unchanged"
    KEPT = "kept as edited or decided here"


@dataclass(frozen=True)
class Incoming:
    key: str
    content: Content
    status: Status
    exclusion_reason: str


def import_tasks(
    path: Path, *, include: bool = False, by: User | None = None, progress: Progress = no_progress
) -> Counter[Outcome]:
    """With `include`, the file's candidates skip review."""
    incoming = _read(path, include)
    outcomes: Counter[Outcome] = Counter()
    with one_at_a_time("import tasks"):
        known = set(Task.objects.values_list("key", flat=True))
        new = _create([item for item in incoming if item.key not in known], path.name, by)
        for item in tracked(incoming, progress, len(incoming)):
            if item.key in new:
                _apply_status(new[item.key], item, include, by)
                outcomes[Outcome.NEW] += 1
            else:
                outcomes[_update(item, include, by)] += 1
    return outcomes


def _read(path: Path, include: bool) -> list[Incoming]:
    place_of: dict[str, str] = {}
    incoming = []
    for row in read_rows(path):
        with blamed_on(path, row.place):
            item = _incoming(row, include)
            if item.key in place_of:
                raise InputError(f"the id {item.key!r} is already used on {place_of[item.key]}.")
        place_of[item.key] = row.place
        incoming.append(item)
    if not incoming:
        raise InputError(f"{path.name} holds no tasks.")
    return incoming


def _incoming(row: Row, include: bool) -> Incoming:
    key = read_id(row.values)
    if not key:
        raise InputError("id is missing.")
    check_id(key)
    content = content_from_record(row.values)
    status = read_text(row.values, "status").strip().lower() or Status.CANDIDATE
    if status not in Status.values:
        raise InputError(f"status must be one of {', '.join(Status.values)}, not {status!r}.")
    if include and status == Status.CANDIDATE:
        status = Status.INCLUDED
    if status == Status.INCLUDED:
        changes.require_rubric(content)
    return Incoming(key, content, Status(status), read_text(row.values, "exclusion_reason"))


def _create(incoming: Iterable[Incoming], name: str, by: User | None) -> dict[str, Task]:
    contents = [(item.key, item.content) for item in incoming]
    if not contents:
        return {}
    batch = Import.objects.create(name=name, created_by=by)
    return {task.key: task for task in changes.create_tasks(contents, batch)}


def _update(item: Incoming, include: bool, by: User | None) -> Outcome:
    """Bring a task up to date with its row, without undoing anyone's edit or decision."""
    task = Task.objects.select_for_update().get(key=item.key)
    fingerprint = scrubber_for(task).content(item.content).fingerprint()
    changed = fingerprint != task.latest.fingerprint
    if changed and _was_superseded_here(task, fingerprint):
        return Outcome.KEPT
    if changed:
        task.current = changes.add_version(task, item.content, origin=Origin.IMPORT, by=by)
    vouches_for_proposal = include and item.status == Status.INCLUDED and task.has_proposal
    if item.status != Status.CANDIDATE and (
        task.status == Status.CANDIDATE or vouches_for_proposal
    ):
        _apply_status(task, item, include, by)
        return Outcome.UPDATED
    if changed:
        return Outcome.PROPOSED if task.has_proposal else Outcome.UPDATED
    return Outcome.UNCHANGED if item.status in (Status.CANDIDATE, task.status) else Outcome.KEPT


def _was_superseded_here(task: Task, fingerprint: str) -> bool:
    """Whether the row is an earlier version of the task, which has been worked on here since."""
    same = task.versions.filter(fingerprint=fingerprint).order_by("number").last()
    if same is None:
        return False
    return task.versions.filter(number__gt=same.number).exclude(origin=Origin.IMPORT).exists()


def _apply_status(task: Task, item: Incoming, include: bool, by: User | None) -> None:
    if item.status == Status.INCLUDED:
        changes.include(task, task.latest, by=by, vouched=include)
    elif item.status == Status.EXCLUDED:
        changes.exclude(task, task.latest, by=by, reason=item.exclusion_reason)
