"""One process at a time plays a run, be it a command or a worker on any host.

A lease is short, and is renewed while its holder lives. Times are the database's.
"""

import time
import uuid
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from adr_site.errors import ConflictError
from environments.agent.attempts import Rollout, begin_attempt, end_attempts, open_sessions
from environments.agent.models import Control
from environments.agent.plans import Plan
from environments.models import Session
from runs.models import Run

CANCELLED = "The run was cancelled."
DIED = "The process that was playing the run stopped."
_LIFETIME = timedelta(seconds=15)
_LOOK_SECONDS = 0.2


@dataclass(frozen=True)
class Lease:
    run: Run
    holder: uuid.UUID

    @property
    def row(self) -> QuerySet[Control]:
        return Control.objects.filter(run=self.run, holder=self.holder)

    @transaction.atomic
    def renew(self) -> bool:
        """Also keeps the sessions alive through a slow turn. True if someone asks to cancel."""
        self._extend()
        open_sessions(self.run).update(last_seen_at=timezone.now())
        return self.row.filter(cancel_requested=True).exists()

    @transaction.atomic
    def begin(self, plan: Plan, rollout: Rollout) -> Session:
        """The row stays locked meanwhile, so no episode opens after the lease is given back."""
        self._extend()
        return begin_attempt(self.run, plan, rollout)

    @transaction.atomic
    def give_back(self, stop_reason: str) -> None:
        if self.row.update(holder=None, held_until=None, stop_reason=stop_reason):
            end_attempts(self.run, stop_reason)

    def _extend(self) -> None:
        if not self.row.update(held_until=Now() + _LIFETIME):
            raise ConflictError("This process fell silent, and the run was taken from it.")


def take_lease(run: Run) -> Lease:
    """A holder that has just been killed is waited out. One that renews is alive."""
    lease = Lease(run, uuid.uuid4())
    first_seen = held_until(run)
    while not _take(lease):
        if held_until(run) not in (first_seen, None):
            raise already_playing(run)
        time.sleep(_LOOK_SECONDS)
    return lease


def held_until(run: Run) -> datetime | None:
    """None if nobody is playing the run."""
    live = Control.objects.filter(run=run, held_until__gte=Now())
    return live.values_list("held_until", flat=True).first()


def already_playing(run: Run) -> ConflictError:
    return ConflictError(f"The run {run.name!r} is being played already.")


@transaction.atomic
def clear_up(run: Run, stop_reason: str) -> None:
    """End what a dead holder left open. A run that someone is playing is left alone."""
    if _free(run).update(holder=None, held_until=None, stop_reason=stop_reason):
        end_attempts(run, stop_reason)


@transaction.atomic
def _take(lease: Lease) -> bool:
    taken = _free(lease.run).update(
        holder=lease.holder, held_until=Now() + _LIFETIME, cancel_requested=False, stop_reason=""
    )
    if taken:
        end_attempts(lease.run, DIED)
    return bool(taken)


def _free(run: Run) -> QuerySet[Control]:
    return Control.objects.filter(run=run).exclude(held_until__gte=Now())
