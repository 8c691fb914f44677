"""Holding a task, so that nobody else is given it."""

from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from adr_site.accounts.models import User
from review.models import Lease
from review.status import Standing
from tasks_app.models import Task

# Long enough for a page that was only reloaded to come back for its task.
_GRACE = timedelta(seconds=30)


@transaction.atomic
def hold(task: Task, user: User) -> tuple[Standing, bool]:
    """Take or renew the lease if the task wants this person's review and is free, and say if so."""
    standing = Standing.locked(task)
    is_free = standing.wants(user) and not standing.holder_besides(user)
    if is_free:
        until = timezone.now() + timedelta(seconds=settings.ADR_REVIEW_LEASE_SECONDS)
        _write(standing.task, user, held_until=until, skipped_at=None)
    return standing, is_free


def skip(task: Task, user: User) -> None:
    """Free the task for others. It comes back to this person once nothing else is left."""
    now = timezone.now()
    _write(task, user, held_until=now, skipped_at=now)


def leave(task: Task, user: User) -> None:
    soon = timezone.now() + _GRACE
    task.leases.filter(reviewer=user, held_until__gt=soon).update(held_until=soon)


def release(task: Task, user: User) -> None:
    task.leases.filter(reviewer=user).update(held_until=timezone.now(), skipped_at=None)


def _write(task: Task, user: User, **fields: object) -> None:
    Lease.objects.bulk_create(
        [Lease(task=task, reviewer=user, version_id=task.latest.pk, **fields)],
        update_conflicts=True,
        unique_fields=["task", "reviewer"],
        update_fields=["version", *fields],
    )
