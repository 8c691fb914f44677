"""One run at a time works on a task, so that runs side by side never pay for it twice."""

from datetime import timedelta
from uuid import UUID

from django.db import transaction
from django.db.models import Q
from django.db.models.functions import Now

from pipeline.models import RubricWork
from tasks_app.models import Task
from tasks_app.redaction import scrubber_for

# A run that follows a killed one waits this long, at most, for the tasks that it held.
_LIFETIME = timedelta(seconds=5)


@transaction.atomic
def take_claim(task_id: int, run: UUID) -> bool:
    if not Task.objects.filter(pk=task_id).exists():
        return True  # There is nothing to wait for, and the run will find nothing to do.
    RubricWork.objects.get_or_create(task_id=task_id)
    free = RubricWork.objects.filter(Q(claim=None) | Q(claim_expires_at__lt=Now()), task=task_id)
    return bool(free.update(claim=run, claim_expires_at=Now() + _LIFETIME))


def renew_claims(run: UUID) -> None:
    RubricWork.objects.filter(claim=run).update(claim_expires_at=Now() + _LIFETIME)


def release_claim(task_id: int, run: UUID, error: str) -> None:
    # The task may have been redacted while the call that failed was on its way.
    error = error and scrubber_for(Task(pk=task_id))(error)
    RubricWork.objects.filter(task=task_id, claim=run).update(claim=None, error=error)


def release_claims(run: UUID) -> None:
    RubricWork.objects.filter(claim=run).update(claim=None)
