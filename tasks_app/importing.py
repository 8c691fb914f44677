"""Bringing a task file in: all of it, or none."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from enum import StrEnum
from itertools import pairwise
from pathlib import Path

from adr_site.accounts.models import User
from adr_site.database import one_at_a_time
from adr_site.errors import InputError
from adr_site.files.options import ReadOptions
from adr_site.files.reading import blamed_on
from adr_site.progress import Progress, no_progress, tracked
from adr_site.text import count_of, storable
from tasks_app import changes
from tasks_app.bulk_rows import in_chunks
from tasks_app.flags.similarity import telling_words
from tasks_app.models import Import, Origin, Status, Task, Version
from tasks_app.redaction import scrubber_for
from tasks_app.task_rows import DEFAULT_TASK_TYPE, TaskRow, read_tasks


class Outcome(StrEnum):
    NEW = "new"
    UPDATED = "updated"
    PROPOSED = "changed and waiting for review"
    MERGED = "updated around edits made here"
    MERGED_AS_PROPOSAL = "updated around edits made here and waiting for review"
    UNCHANGED = "unchanged"
    KEPT = "kept as edited or decided here"


def import_tasks(
    path: Path,
    *,
    include: bool = False,
    by: User | None = None,
    progress: Progress = no_progress,
    options: ReadOptions | None = None,
    task_type: str = DEFAULT_TASK_TYPE,
    id_prefix: str = "",
) -> Counter[Outcome]:
    """With `include`, the file's candidates skip review. `task_type` is for rows without one."""
    options = options or ReadOptions()
    rows = read_tasks(path, options, task_type=task_type, id_prefix=id_prefix)
    if include:
        rows = [_included(row) for row in rows]

    # All that can be is done before the lock is taken, as a server may be waiting for it.
    known = {task.key: task for task in _tasks(rows)}
    pending = [row for row in rows if not _is_unchanged(row, known.get(row.key), include)]
    prepared = {
        row.key: changes.NewTask.of(row.key, row.content)
        for row in tracked(pending, progress, len(pending))
        if row.key not in known
    }
    outcomes = Counter({Outcome.UNCHANGED: len(rows) - len(pending)})
    with one_at_a_time(changes.IMPORT_LOCK):
        existing = {task.key: task for task in _tasks(pending)}
        changes.lock_tasks(task.pk for task in existing.values())
        new = [row for row in pending if row.key not in existing]
        _create(path, new, prepared, include, by)
        outcomes[Outcome.NEW] = len(new)
        for row in pending:
            if row.key in existing:
                with blamed_on(path, row.place):
                    outcomes[_update(existing[row.key], row, include, by)] += 1

    _note_gaps(new, task_type, options)
    return +outcomes


def _note_gaps(new: Sequence[TaskRow], task_type: str, options: ReadOptions) -> None:
    if untyped := sum("task_type" not in row.given for row in new):
        options.note(
            f"Gave the type {task_type} to {count_of(untyped, 'task')} without a task_type. "
            "--task-type changes that."
        )
    if bare := sum(not row.content.rubric for row in new):
        options.note(f"No rubric was found for {count_of(bare, 'task')}.")


def _included(row: TaskRow) -> TaskRow:
    return replace(row, status=Status.INCLUDED) if row.status == Status.CANDIDATE else row


def _tasks(rows: Iterable[TaskRow]) -> Iterator[Task]:
    for keys in in_chunks(row.key for row in rows):
        yield from Task.objects.filter(key__in=keys).select_related("current", "batch")


def _is_unchanged(row: TaskRow, task: Task | None, include: bool) -> bool:
    if task is None or task.batch.is_private or task.has_proposal or task.latest.is_scenario:
        return False
    if row.status not in (Status.CANDIDATE, task.status):
        return False
    lacks_vouching = include and row.status == Status.INCLUDED and not task.is_vouched
    return _matches(row, task.latest) and not lacks_vouching


def _matches(row: TaskRow, version: Version) -> bool:
    return row.over(version.content).fingerprint() == version.fingerprint


def _create(
    path: Path,
    rows: Sequence[TaskRow],
    prepared: dict[str, changes.NewTask],
    include: bool,
    by: User | None,
) -> None:
    if not rows:
        return
    for row in rows:
        if row.status == Status.INCLUDED:
            with blamed_on(path, row.place):
                changes.require_rubric(row.content)
    batch = Import.objects.create(name=storable(path.name), created_by=by)
    new = [prepared.get(row.key) or changes.NewTask.of(row.key, row.content) for row in rows]
    decisions = [
        changes.Decision(task, task.latest, row.status, row.exclusion_reason)
        for task, row in zip(changes.save_tasks(new, batch), rows, strict=True)
        if row.status != Status.CANDIDATE
    ]
    changes.decide(decisions, by=by, vouched=include)


def _update(task: Task, row: TaskRow, include: bool, by: User | None) -> Outcome:
    """Bring a task up to date with its row, without undoing anyone's edit or decision."""
    task = changes.lock_task(task)
    row = replace(row, content=scrubber_for(task).content(row.content))
    versions = list(task.versions.order_by("number"))
    _require_same_task(task, row, versions[0])
    kept = {name for name in row.given if _was_edited_since(row, name, versions)}
    row = replace(row, given=tuple(name for name in row.given if name not in kept))
    if changed := not _matches(row, versions[-1]):
        content = row.over(versions[-1].content)
        task.current = changes.add_version(task, content, origin=Origin.IMPORT, by=by)
    if kept:
        # The task is not what the file says, so the file cannot decide it or vouch for it.
        merged = Outcome.MERGED_AS_PROPOSAL if task.has_proposal else Outcome.MERGED
        return merged if changed else Outcome.KEPT
    if _takes_status(task, row, include):
        decision = changes.Decision(task, task.latest, row.status, row.exclusion_reason)
        changes.decide([decision], by=by, vouched=include)
        return Outcome.UPDATED
    if changed:
        return Outcome.PROPOSED if task.has_proposal else Outcome.UPDATED
    return Outcome.UNCHANGED if row.status in (Status.CANDIDATE, task.status) else Outcome.KEPT


def _require_same_task(task: Task, row: TaskRow, first: Version) -> None:
    if task.batch.is_private:
        raise InputError(f"the id {row.key!r} is taken by an upload that is still being screened.")
    if first.is_scenario:
        raise InputError(f"the id {row.key!r} belongs to a scenario. Use --id-prefix.")
    # Many files number their tasks from 1, and one must not overwrite another's.
    ours = telling_words(first.question) | telling_words(task.latest.question)
    theirs = telling_words(row.content.question)
    if row.key.isdigit() and len(ours & theirs) < len(theirs) / 3:
        raise InputError(
            f"the id {row.key!r} belongs to a quite different question, from {task.batch}. "
            "To keep both, use --id-prefix."
        )


def _was_edited_since(row: TaskRow, field: str, versions: list[Version]) -> bool:
    """Whether the row has an earlier value of the field, which has been worked on here since."""
    alone = replace(row, given=(field,))
    same = [index for index, version in enumerate(versions) if _matches(alone, version)]
    return bool(same) and any(
        after.origin != Origin.IMPORT
        and getattr(after.content, field) != getattr(before.content, field)
        for before, after in pairwise(versions[same[-1] :])
    )


def _takes_status(task: Task, row: TaskRow, include: bool) -> bool:
    if row.status == Status.CANDIDATE:
        return False
    if task.status == Status.CANDIDATE:
        # A candidate with a history was reopened here, which only --include overrules.
        return include or not task.status_changes.exists()
    both_included = row.status == task.status == Status.INCLUDED
    return include and both_included and (task.has_proposal or not task.is_vouched)
