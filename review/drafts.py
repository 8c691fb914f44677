"""Keeping what a reviewer has typed, and scrubbing it when its task is redacted."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from django.db import transaction

from adr_site.accounts.models import User
from adr_site.errors import InputError
from review.edits import scrubbed
from review.merging import Edits
from review.models import Draft, Review
from review.standing import Standing
from tasks_app.changes import lock_task
from tasks_app.models import Task, Version
from tasks_app.redaction import scrubber_for


@transaction.atomic
def save_draft(
    task: Task,
    user: User,
    *,
    version: int,
    edits: Edits,
    reason: str,
    trial_answer: str,
    written_at: datetime,
) -> None:
    """A draft of an older version is kept too, to be merged when its author comes back."""
    # A page that was open during a redaction still has the words that were removed.
    scrub = scrubber_for(lock_task(task))
    fields = {
        "version": version_of(task, version),
        "edits": scrubbed(edits, scrub),
        "reason": scrub(reason),
        "trial_answer": scrub(trial_answer),
        "written_at": written_at,
    }
    Draft.objects.update_or_create(task=task, reviewer=user, defaults=fields)


def version_of(task: Task, number: int) -> Version:
    version = task.versions.filter(number=number).first()
    if version is None:
        raise InputError(f"This task has no version {number}.")
    return version


def discard_draft(task: Task, user: User) -> None:
    task.drafts.filter(reviewer=user).delete()
    overtaken = task.rounds.filter(settled_at=None).exclude(pk__in=task.rounds.live())
    Review.objects.filter(round__in=overtaken, reviewer=user).update(is_discarded=True)


def draft_of(standing: Standing, user: User) -> Draft | None:
    """This person's draft, or else their edits in a round that a change from elsewhere ended."""
    task = standing.task
    if draft := task.drafts.filter(reviewer=user).select_related("version").first():
        return draft
    if standing.last_round is None or standing.review_by(user):
        return None
    review = Review.objects.filter(round__task=task, reviewer=user).order_by("pk").last()
    if review is None or review.edits is None or review.is_discarded or review.round.settled_at:
        return None
    return Draft(
        version=review.round.version,
        edits=review.edits,
        reason=review.reason,
        written_at=review.created_at,
    )


def scrub_copies(task: Task, scrub: Callable[[str], str], **_: Any) -> None:
    for draft in task.drafts.all():
        draft.edits = scrubbed(draft.edits, scrub)
        draft.reason, draft.trial_answer = scrub(draft.reason), scrub(draft.trial_answer)
        draft.save()
    for review in Review.objects.filter(round__task=task):
        review.edits = review.edits and scrubbed(review.edits, scrub)
        review.reason = scrub(review.reason)
        review.save()
