"""Taking back one's own review."""

from uuid import uuid4

from django.db import transaction
from django.utils import timezone

from adr_site.accounts.models import User
from adr_site.errors import ConflictError
from review import leases
from review.editor.drafts import own_drafts
from review.editor.edits import edits_of
from review.editor.merging import CLASH, Edits, assemble, differences
from review.models import Draft, Review, Round
from review.status import Standing
from tasks_app import changes
from tasks_app.models import Origin, Status, Task, Version


def undoable_review(standing: Standing, user: User) -> Review | None:
    """One's review of an unsettled task, or the review that settled it if nothing has followed."""
    round_ = standing.last_round
    if round_ is None or round_.settled_at is None:
        return standing.review_by(user)
    if round_.adjudicated_by_id or round_.settled_revision != standing.revision:
        return None
    last = round_.reviews.latest("pk")
    return last if last.reviewer_id == user.pk else None


@transaction.atomic
def undo_review(task: Task, user: User) -> None:
    """Put the task back as it was before this person's review, which becomes their draft."""
    standing = Standing.locked(task)
    review = undoable_review(standing, user)
    if review is None:
        raise ConflictError(
            "There is no review of yours to undo: this task has been changed or settled by "
            "someone else since, or you have not reviewed it."
        )
    round_, reviewed = review.round, review.round.version
    if round_.settled_at:
        _unsettle(standing.task, round_, user)
    if review.edits or review.reason:
        _hand_back(review, round_.version, reviewed)
    review.delete()
    round_.review_count -= 1
    if round_.review_count:
        round_.save()
    else:
        round_.delete()
    leases.hold(task, user)


def _hand_back(review: Review, version: Version, reviewed: Version) -> None:
    """A draft of the version that the review made has its edits. An older tab's lacks them."""
    draft = own_drafts(version.task, review.reviewer).first()
    if draft is None:
        edits = review.edits or edits_of(version.content)
        draft = Draft(task=version.task, reviewer=review.reviewer, version=version, edits=edits)
    elif review.edits:
        if draft.version.number <= reviewed.number:
            draft.edits = _with_both(edits_of(draft.version.content), review.edits, draft.edits)
        draft.version = version
    draft.reason = draft.reason or review.reason
    # No open tab has seen it as it is now, so none may write over it.
    draft.tab, draft.written_at = uuid4().hex, timezone.now()
    draft.save()


def _with_both(base: Edits, earlier: Edits, later: Edits) -> Edits:
    """Where the two changed the same thing, the later word stands."""
    chosen = {
        one.part: one.values[1] if one.combined is CLASH else one.combined
        for one in differences(base, [earlier, later])
    }
    return assemble(base, [earlier, later], chosen)


def _unsettle(task: Task, round_: Round, by: User) -> None:
    """History is only added to, so the round moves on to the restored task with its reviews."""
    version = changes.add_version(
        task, round_.version.content, origin=Origin.RESTORE, by=by, note="Undid a review."
    )
    before = task.status_changes.filter(pk=round_.last_change).first()
    if before is None or before.status == Status.CANDIDATE:
        changes.reopen(task, version, by=by)
    elif before.status == Status.EXCLUDED:
        changes.exclude(task, version, by=by, reason=before.reason)
    else:
        was_proposal = before.version_id != round_.version_id
        accepted = before.version if was_proposal else version
        changes.include(task, accepted, by=by, vouched=round_.was_vouched)
    round_.version = version
    round_.last_change = Standing(task).last_change
    round_.settled_at, round_.settled_revision = None, ""
