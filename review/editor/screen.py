"""Everything that one reviewer is shown of one task. Other people's reviews are never in it."""

from enum import StrEnum
from typing import Any

from django.template.loader import render_to_string

from adr_site.accounts.models import User
from review.decisions import undoable_review
from review.editor.drafts import drafts_of
from review.editor.support import closest_passages
from review.state import ReviewState
from tasks_app.diff import Diff, diff_contents
from tasks_app.models import RubricCheck, Task, Version

_NOTES_SHOWN = 5


class Stage(StrEnum):
    OPEN = "open"
    REVIEWED = "reviewed"
    DISPUTED = "disputed"
    DECIDED = "decided"


def stage_of(state: ReviewState, user: User) -> Stage:
    if not state.is_open:
        return Stage.DECIDED
    if state.is_disputed:
        return Stage.DISPUTED
    return Stage.REVIEWED if state.review_by(user) else Stage.OPEN


def screen(state: ReviewState, user: User) -> dict[str, Any]:
    task, version = state.task, state.task.latest
    proposal = proposed_change(task)
    check = _check(version)
    drafts = drafts_of(state, user)
    shown = version.as_record() | {
        "status": task.status,
        "version": version.number,
        "revision": state.revision,
        "stage": stage_of(state, user),
        "has_proposal": task.has_proposal,
        "held_by": state.blocker_of(user),
        "my_review": state.review_by(user),
        "can_undo": undoable_review(state, user) is not None,
        "draft": drafts[0] if drafts else None,
        "older_drafts": drafts[1:],
        "flags": list(version.flags.select_related("twin", "dismissed_by").order_by("pk")),
        "criterion_notes": _criterion_notes(version, check, proposal),
    }
    context = shown | {
        "task": task,
        "state": state,
        "check": check,
        "diff": proposal,
        "proposals": _proposals(task),
        "general_problems": _general_problems(version, check),
    }
    parts = ("heading", "notices", "flags", "reference", "check")
    html = {part: render_to_string(f"review/parts/{part}.html", context) for part in parts}
    return shown | {"html": html}


def proposed_change(task: Task) -> Diff | None:
    return diff_contents(task.settled.content, task.latest.content) if task.has_proposal else None


def _check(version: Version) -> RubricCheck | None:
    """The check of this version, or of an earlier one that said the same."""
    same = {"version__task": version.task_id, "version__fingerprint": version.fingerprint}
    return RubricCheck.objects.filter(**same).order_by("pk").last()


def _proposals(task: Task) -> list[Version]:
    if not task.has_proposal:
        return []
    since = task.versions.filter(number__gt=task.settled.number).select_related("created_by")
    return list(since.order_by("-number")[:_NOTES_SHOWN])[::-1]


def _general_problems(version: Version, check: RubricCheck | None) -> list[dict[str, Any]]:
    ids = {criterion.id for criterion in version.rubric}
    return [one for one in check.problems if one.get("criterion_id") not in ids] if check else []


def _criterion_notes(
    version: Version, check: RubricCheck | None, proposal: Diff | None
) -> dict[str, dict[str, Any]]:
    bare = [item for item in version.rubric if not item.support]
    passages = closest_passages(version.reference_answer, [item.wording for item in bare])
    closest = {item.id: passage for item, passage in zip(bare, passages, strict=True)}
    changes = (
        {one.id: one.kind for one in proposal.criteria if one.kind != "same"} if proposal else {}
    )
    problems = check.problems if check else []
    return {
        item.id: {
            "closest_passage": closest.get(item.id, ""),
            "proposed": changes.get(item.id, ""),
            "problems": [one for one in problems if one.get("criterion_id") == item.id],
        }
        for item in version.rubric
    }
