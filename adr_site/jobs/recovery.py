"""Making good a lost message or a dead worker, from the jobs' rows."""

from datetime import timedelta

from django.db.models import F
from django.db.models.functions import Now

from adr_site.jobs.kinds import find_kind
from adr_site.jobs.models import UNFINISHED, Job, State
from adr_site.jobs.queue import end_job, held, send

SILENCE = timedelta(seconds=10)
MOST_ATTEMPTS = 3
_WORKER_DIED = "Its worker stopped before the job was finished. Start the job again."


def recover_jobs() -> None:
    silent = Job.objects.filter(state__in=UNFINISHED, heartbeat_at__lt=Now() - SILENCE)
    can_send = True
    for job in silent.order_by("created_at"):
        # Of several web processes, one gets to deal with each silence.
        row = silent.filter(pk=job.pk, state=job.state)
        missed = F("missed_heartbeats") + 1 if job.state == State.RUNNING else 0
        if not row.update(heartbeat_at=Now(), missed_heartbeats=missed):
            continue
        if job.state == State.QUEUED or _take_back(job):
            can_send = can_send and send(job.pk)


def _take_back(job: Job) -> bool:
    """Take a job from a dead worker. True if it is now waiting for another."""
    # One silence proves nothing: the machine may have slept, or the database been locked.
    lost = held(job).filter(missed_heartbeats__gte=2)
    kind = find_kind(job.kind)
    if job.cancel_requested:
        end_job(job, lost, State.CANCELLED)
    elif kind and kind.is_resumable and job.attempt < MOST_ATTEMPTS:
        return bool(lost.update(state=State.QUEUED, missed_heartbeats=0))
    else:
        end_job(job, lost, State.FAILED, _WORKER_DIED)
    return False
