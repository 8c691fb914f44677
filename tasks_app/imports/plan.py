"""What a file's row would do to the stored task of its id. Nothing here writes."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from enum import StrEnum
from itertools import pairwise
from typing import Any

from adr_site.errors import InputError, option
from adr_site.text import digest
from tasks_app.content import Content, with_criterion_ids
from tasks_app.flags.similarity import telling_words
from tasks_app.imports.task_rows import TaskRow
from tasks_app.models import Origin, Status, Task, Version
from tasks_app.records import content_to_record
from tasks_app.redaction import scrubber_for

# How many changed tasks a person is shown in full.
UPDATES_SHOWN = 20


class Outcome(StrEnum):
    NEW = "new"
    UPDATED = "updated"
    PROPOSED = "changed and waiting for review"
    MERGED = "updated around edits made here"
    MERGED_AS_PROPOSAL = "updated around edits made here and waiting for review"
    UNCHANGED = "unchanged"
    KEPT = "kept as edited or decided here"


@dataclass(frozen=True)
class Update:
    task: Task
    row: TaskRow
    outcome: Outcome
    # The next version, if there is to be one.
    content: Content | None = None
    # The status that the task is to take, if any.
    status: Status | None = None

    @property
    def fields(self) -> list[str]:
        """The names of what would change."""
        old, new = self.task.latest.content, self.content
        names = [one.name for one in fields(old) if new and _differs(old, new, one.name)]
        return [*names, "status"] if self.status else names

    def as_record(self) -> dict[str, Any]:
        """The new values, and the number of the version that they are laid over."""
        values = content_to_record(self.content or self.task.latest.content)
        values["status"] = self.status
        return {
            "id": self.task.key,
            "place": self.row.place,
            "version": self.task.latest.number,
            "changes": {name: values[name] for name in self.fields},
        }


def plan_update(task: Task, row: TaskRow, include: bool) -> Update:
    """Bring a task up to date with its row, without undoing anyone's edit or decision."""
    row = replace(row, content=scrubber_for(task).content(row.content))
    versions = list(task.versions.order_by("number"))
    _require_same_task(task, row, versions[0])
    kept = {name for name in row.given if _was_edited_since(row, name, versions)}
    row = replace(row, given=tuple(name for name in row.given if name not in kept))
    wanted = row.over(task.latest.content)
    rubrics = [version.rubric for version in versions]
    content = None if matches(row, task.latest) else with_criterion_ids(wanted, rubrics)
    is_included = task.status == Status.INCLUDED
    # A proposal may be about a column that the file lacks.
    is_beside_proposal = row.over(task.settled.content).fingerprint() != wanted.fingerprint()
    if kept or (is_beside_proposal and include):
        # The task is not what the file says, so the file cannot decide it or vouch for it.
        merged = Outcome.MERGED_AS_PROPOSAL if is_included else Outcome.MERGED
        return Update(task, row, merged if content else Outcome.KEPT, content)
    if _takes_status(task, row, include, is_changed=bool(content)):
        return Update(task, row, Outcome.UPDATED, content, row.status)
    if content:
        return Update(task, row, Outcome.PROPOSED if is_included else Outcome.UPDATED, content)
    agrees = row.status in (Status.CANDIDATE, task.status)
    return Update(task, row, Outcome.UNCHANGED if agrees else Outcome.KEPT)


def matches(row: TaskRow, version: Version) -> bool:
    return row.over(version.content).fingerprint() == version.fingerprint


def digest_of(updates: Iterable[Update]) -> str:
    """Equal only for the same changes to the same versions."""
    parts = [
        (x.task.current_id, x.task.status, x.content and x.content.fingerprint(), x.status)
        for x in updates
    ]
    return digest(json.dumps(parts))


def _differs(old: Content, new: Content, name: str) -> bool:
    stored = replace(old, **{name: getattr(new, name)})
    return stored.fingerprint() != old.fingerprint()


def _require_same_task(task: Task, row: TaskRow, first: Version) -> None:
    if task.batch.is_private:
        raise InputError(f"the id {row.key!r} is taken by an upload that is still being screened.")
    if first.is_scenario:
        raise InputError(f"the id {row.key!r} belongs to a scenario. Use {option('id_prefix')}.")
    # Many files number their tasks from 1, and one must not overwrite another's.
    ours = telling_words(first.question) | telling_words(task.latest.question)
    theirs = telling_words(row.content.question)
    if row.key.isdigit() and len(ours & theirs) < len(theirs) / 3:
        raise InputError(
            f"the id {row.key!r} belongs to a quite different question, from {task.batch}. "
            f"To keep both, use {option('id_prefix')}."
        )


def _was_edited_since(row: TaskRow, field: str, versions: list[Version]) -> bool:
    """Whether the row has an earlier value of the field, which has been worked on here since."""
    alone = replace(row, given=(field,))
    same = [index for index, version in enumerate(versions) if matches(alone, version)]
    return bool(same) and any(
        after.origin != Origin.IMPORT
        and getattr(after.content, field) != getattr(before.content, field)
        for before, after in pairwise(versions[same[-1] :])
    )


def _takes_status(task: Task, row: TaskRow, include: bool, *, is_changed: bool) -> bool:
    if row.status == Status.CANDIDATE:
        return False
    if task.status == Status.CANDIDATE:
        # A candidate with a history was reopened here, which only `include` overrules.
        return include or not task.status_changes.exists()
    both_included = row.status == task.status == Status.INCLUDED
    return include and both_included and (is_changed or task.has_proposal)
