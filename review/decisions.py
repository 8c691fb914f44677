"""Recording a review, and settling a task once its reviews agree."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from django.db import transaction
from django.utils import timezone

from adr_site.accounts.models import User
from adr_site.db.policy import remember_variable
from adr_site.errors import ConflictError, InputError
from review import leases
from review.editor.drafts import (
    NO_TAB,
    Tab,
    delete_drafts,
    keep_overtaken_edits,
    keep_unfinished,
    own_drafts,
)
from review.editor.edits import edited, edits_of, is_valid, scrubbed
from review.editor.merging import Edits
from review.models import Decision, Review, Round
from review.status import StaleError, Standing
from tasks_app import changes
from tasks_app.content import Content
from tasks_app.models import Origin, Status, Task
from tasks_app.redaction import scrubber_for


class Outcome(StrEnum):
    SETTLED = "settled"
    WAITING = "waiting"
    DISPUTED = "disputed"


@dataclass(frozen=True)
class Opinion:
    decision: str
    reason: str = ""
    edits: Edits | None = None


@transaction.atomic
def record_review(
    task: Task,
    reviewer: User,
    decision: str,
    *,
    reason: str = "",
    edits: Edits | None = None,
    revision: str = "",
    reviews_needed: int | None = None,
    tab: Tab = NO_TAB,
) -> Outcome:
    """Record one person's decision. The same call made twice counts once.

    `revision` is what they saw; without it, only a task that awaits review can be decided.
    `reviews_needed` overrides the usual number if this is the task's first review.
    """
    standing = Standing.locked(task)
    task = standing.task
    scrub = scrubber_for(task)
    edits, unfinished = edits and scrubbed(edits, scrub), None
    # A task may be excluded just because its rubric could not be mended.
    if decision == Decision.EXCLUDE and not is_valid(task.latest.content, edits):
        edits, unfinished = None, edits
    opinion = Opinion(decision, scrub(reason.strip()), edits)
    # A refusal brings the draft back with the rest of the transaction.
    delete_drafts(task, reviewer, tab)
    if earlier := _repeated(standing, reviewer, opinion, revision):
        return _outcome(earlier)
    _require_turn(standing, reviewer, revision)
    if tab.name and own_drafts(task, reviewer).exists():
        raise StaleError("You have also edited this task in another tab or browser.")
    opinion = _checked(standing, opinion)
    keep_overtaken_edits(standing, reviewer)
    if unfinished:
        keep_unfinished(task, reviewer, unfinished)

    remember_variable()
    earlier_reviews = standing.reviews
    round_ = standing.round or Round.objects.create(
        task=task,
        version=task.latest,
        last_change=standing.last_change,
        was_vouched=task.is_vouched,
        reviews_needed=reviews_needed,
    )
    review = round_.reviews.create(reviewer=reviewer, revision=standing.revision, **vars(opinion))
    reviews = [*earlier_reviews, review]
    round_.review_count = len(reviews)
    if len(reviews) >= round_.needed:
        # Everyone may read them from here on, so raising the number could add no blind one.
        round_.reviews_needed = len(reviews)
    round_.save(update_fields=["review_count", "reviews_needed"])
    leases.release(task, reviewer)

    if len(reviews) >= round_.needed and _agree(reviews):
        names = ", ".join(review.reviewer.username for review in reviews)
        agreed = Opinion(decision, joined_reasons(reviews), opinion.edits)
        settle(
            task, round_, agreed, reviewer, note=f"Agreed by {names}." if earlier_reviews else ""
        )
    return _outcome(round_)


def settle(task: Task, round_: Round, opinion: Opinion, by: User, *, note: str) -> None:
    """Make the opinion the task's own. The task must be locked."""
    is_rejected = opinion.decision == Decision.REJECT
    if is_rejected:
        note = " ".join(filter(None, ["Rejected the proposed change.", opinion.reason, note]))
        kept = task.settled.content
        version = changes.add_version(task, kept, origin=Origin.RESTORE, by=by, note=note)
    elif opinion.edits:
        content = edited(task.latest.content, opinion.edits)
        version = changes.add_version(task, content, origin=Origin.EDIT, by=by, note=note)
    else:
        version = task.latest

    if opinion.decision == Decision.EXCLUDE:
        changes.exclude(task, version, by=by, reason=opinion.reason)
    else:
        changes.include(task, version, by=by, vouched=is_rejected and task.is_vouched)
    task.current = version
    round_.settled_at = timezone.now()
    round_.settled_revision = Standing(task).revision
    round_.save()


def joined_reasons(reviews: Sequence[Review]) -> str:
    return "\n".join(dict.fromkeys(review.reason for review in reviews if review.reason))


def _repeated(standing: Standing, user: User, opinion: Opinion, revision: str) -> Round | None:
    """The round in which this very review was already recorded, if it was."""
    round_ = standing.last_round
    review = round_ and round_.reviews.filter(reviewer=user, decision=opinion.decision).first()
    if not round_ or not review:
        return None
    if revision:
        is_same_turn = review.revision == revision
    else:
        is_same_turn = bool(standing.round) or round_.settled_revision == standing.revision
    if not is_same_turn or review.reason != opinion.reason:
        return None
    return round_ if review.edits == _changes(round_.version.content, opinion.edits) else None


def _require_turn(standing: Standing, user: User, revision: str) -> None:
    if revision:
        standing.require_revision(revision)
    elif not standing.is_open:
        raise StaleError(f"This task is not waiting for review: {standing.last_decision()}.")
    elif lease := standing.lease_of(user):
        standing.require_version(lease.version.number)
    if standing.review_by(user):
        raise StaleError("You have already reviewed this version. Undo that to decide again.")
    if standing.is_disputed:
        raise StaleError("This task has all its reviews, and is waiting for adjudication.")
    if holder := standing.blocker_of(user):
        raise ConflictError(f"{holder} is reviewing this task, so it cannot be decided here yet.")


def _checked(standing: Standing, opinion: Opinion) -> Opinion:
    task, decision = standing.task, opinion.decision
    if decision not in Decision.values:
        raise InputError(f"The decision must be one of {', '.join(Decision.values)}.")
    edits = _changes(task.latest.content, opinion.edits)
    if decision == Decision.INCLUDE:
        changes.require_rubric(edited(task.latest.content, edits))
    if decision == Decision.EXCLUDE and not opinion.reason:
        raise InputError("Give a reason for excluding the task.")
    if decision == Decision.REJECT and not task.has_proposal:
        raise InputError("This task has no proposed change to reject.")
    if decision == Decision.REJECT and edits:
        raise InputError("Rejecting the change would drop your edits. Discard them first.")
    if not standing.is_open and not edits and _is_so_already(task, opinion):
        raise ConflictError(f"This task is already {task.status}, and nothing has been edited.")
    return Opinion(decision, opinion.reason, edits)


def _is_so_already(task: Task, opinion: Opinion) -> bool:
    if opinion.decision == Decision.INCLUDE:
        return task.status == Status.INCLUDED
    return task.status == Status.EXCLUDED and opinion.reason == task.exclusion_reason


def _changes(content: Content, edits: Edits | None) -> Edits | None:
    """The edits in their one stored form, or None if they change nothing."""
    wanted = edited(content, edits)
    return None if wanted == content else edits_of(wanted)


def _agree(reviews: Sequence[Review]) -> bool:
    first = reviews[0]
    if any(review.decision != first.decision for review in reviews):
        return False
    # The wording of a task that nobody wants is not worth a third person's time.
    return first.decision == Decision.EXCLUDE or all(r.edits == first.edits for r in reviews)


def _outcome(round_: Round) -> Outcome:
    if round_.settled_at:
        return Outcome.SETTLED
    return Outcome.WAITING if round_.review_count < round_.needed else Outcome.DISPUTED
