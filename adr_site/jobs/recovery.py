"""Making good a lost message or a dead worker, from the jobs' rows."""

from datetime import timedelta

from django.db.models import F, QuerySet
from django.db.models.functions import Now

from adr_site.jobs.kinds import find_kind
from adr_site.jobs.models import UNFINISHED, Job, State
from adr_site.jobs.queue import end_job, held, send

SILENCE = timedelta(seconds=10)
MOST_ATTEMPTS = 3
WORKER_STOPPED = "Its worker stopped before the job was finished."


def recover_jobs() -> None:
    silent = Job.objects.filter(state__in=UNFINISHED, heartbeat_at__lt=Now() - SILENCE)
    can_send = True
    for job in silent.order_by("created_at"):
        # Of several web processes, one gets to deal with each silence.
        row = silent.filter(pk=job.pk, state=job.state)
        missed = F("missed_heartbeats") + 1 if job.state == State.RUNNING else 0
        if not row.update(heartbeat_at=Now(), missed_heartbeats=missed):
            continue
        # One silence proves nothing: the machine may have slept, or the database been locked.
        lost = held(job).filter(missed_heartbeats__gte=2)
        if job.state == State.QUEUED or take_back(job, lost, WORKER_STOPPED):
            can_send = can_send and send(job.pk)


def take_back(job: Job, row: QuerySet[Job], cause: str, *, is_handover: bool = False) -> bool:
    """Take a job that was interrupted, if `row` finds it. True if it now waits for a worker."""
    kind = find_kind(job.kind)
    if row.filter(cancel_requested=True).exists():
        end_job(job, row, State.CANCELLED)
    elif (
        kind and kind.is_resumable and (is_handover or job.attempt - job.handovers < MOST_ATTEMPTS)
    ):
        handovers = F("handovers") + int(is_handover)
        return bool(row.update(state=State.QUEUED, missed_heartbeats=0, handovers=handovers))
    else:
        end_job(job, row, State.FAILED, f"{cause} Start the job again.")
    return False
