"""One process at a time has a run judged or chooses its grading, be it a command, a job or a page.

Two would pay for the same verdicts. A lease is short, and is renewed while its holder lives. Times
are the database's, so hosts need not agree on theirs.
"""

import logging
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.db import DatabaseError, InterfaceError, connection
from django.db.models import QuerySet
from django.db.models.functions import Now

from adr_site.errors import ConflictError
from runs.models import Run
from runs.naming import run_numbered

logger = logging.getLogger(__name__)

_LIFETIME = timedelta(seconds=15)
_RENEW_SECONDS = 1
_LOOK_SECONDS = 0.2


@dataclass(frozen=True)
class Lease:
    run: Run
    holder: uuid.UUID = field(default_factory=uuid.uuid4)

    @property
    def row(self) -> QuerySet[Run]:
        return Run.with_deleted.filter(pk=self.run.pk, regrader=self.holder)

    def check(self) -> None:
        """Call this before paying for more."""
        if not self.row.exists():
            raise ConflictError("This process fell silent, and another is regrading the run.")


@contextmanager
def grading_alone(run: Run) -> Iterator[Lease]:
    """Refuses while a live process holds the run. One that has just been killed is waited out."""
    lease, ended = Lease(run), threading.Event()
    _take(lease)
    renewer = threading.Thread(target=_keep_renewing, args=(lease, ended), daemon=True)
    renewer.start()
    try:
        yield lease
    finally:
        ended.set()
        renewer.join()
        lease.row.update(regrader=None, regrading_until=None)


def held_until(run: Run) -> datetime | None:
    """None if nobody is changing the run's grades."""
    held = Run.with_deleted.filter(pk=run.pk, regrading_until__gte=Now())
    return held.values_list("regrading_until", flat=True).first()


def being_regraded(run: Run) -> ConflictError:
    return ConflictError(f"The run {run.name!r} is being regraded. Wait for that, or cancel it.")


def _take(lease: Lease) -> None:
    free = Run.objects.filter(pk=lease.run.pk).exclude(regrading_until__gte=Now())
    first_seen = held_until(lease.run)
    while not free.update(regrader=lease.holder, regrading_until=Now() + _LIFETIME):
        run_numbered(lease.run.pk)  # It may have been deleted meanwhile.
        if held_until(lease.run) not in (first_seen, None):
            raise being_regraded(lease.run)
        time.sleep(_LOOK_SECONDS)


def _keep_renewing(lease: Lease, ended: threading.Event) -> None:
    while not ended.wait(_RENEW_SECONDS):
        try:
            # A connection that has broken is not used again.
            with closing(connection):
                lease.row.update(regrading_until=Now() + _LIFETIME)
        except (DatabaseError, InterfaceError) as error:
            logger.warning("Could not renew the lease on run %s: %s", lease.run.pk, error)
