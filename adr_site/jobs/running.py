"""What a worker does with a job's id."""

import json
import logging
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any, Self

from django.db import DatabaseError, InterfaceError, OperationalError, connection
from django.db.models import F
from django.db.models.functions import Now

from adr_site.db.outages import describe_outage
from adr_site.errors import AppError
from adr_site.jobs.kinds import Cancelled, kind_named
from adr_site.jobs.models import Job, State
from adr_site.jobs.queue import end_job, held, take_back
from adr_site.text import storable_json

logger = logging.getLogger(__name__)

_BEAT_SECONDS = 0.5
_OUTAGE_SECONDS = 300
_UNEXPECTED = "Something went wrong in the worker. Its log has the cause."

# The job that each thread of this process is running.
running_jobs: dict[int, Job] = {}


def run_job(job_id: str) -> None:
    """Run the job, unless it is no longer waiting: a message can arrive twice."""
    job = Job.objects.select_related("owner").filter(pk=job_id, state=State.QUEUED).first()
    if job is None or not _claim(job):
        return
    running_jobs[threading.get_ident()] = job
    try:
        with _Heartbeat(job) as heartbeat:
            _record(job, _outcome(job, heartbeat))
    finally:
        running_jobs.pop(threading.get_ident(), None)


def _claim(job: Job) -> bool:
    waiting = Job.objects.filter(pk=job.pk, state=State.QUEUED, attempt=job.attempt)
    job.state, job.attempt = State.RUNNING, job.attempt + 1
    return bool(waiting.update(state=job.state, attempt=F("attempt") + 1, heartbeat_at=Now()))


def _outcome(job: Job, heartbeat: "_Heartbeat") -> Callable[[], object]:
    """Run the job, and return what writes down how it went."""

    def ending(state: State, **fields: Any) -> Callable[[], None]:
        return partial(end_job, job, held(job), state, **heartbeat.counts, **fields)

    try:
        result = kind_named(job.kind).run(job, heartbeat.progress)
        json.dumps(result, allow_nan=False)  # If it cannot be stored, the job fails here.
    except (Cancelled, Exception, BaseExceptionGroup) as error:
        # A task group wraps what its tasks raise.
        cause: BaseException = error
        while isinstance(cause, BaseExceptionGroup):
            cause = cause.exceptions[0]
        if isinstance(cause, Cancelled):
            return ending(State.CANCELLED)
        if isinstance(cause, AppError):
            return ending(State.FAILED, error=str(cause))
        logger.exception("%s failed", job)
        outage = describe_outage(cause)
        if outage and isinstance(cause, DatabaseError | InterfaceError):
            # Housekeeping sends it again, which gives the database time to come back.
            return partial(take_back, job, held(job), outage)
        return ending(State.FAILED, error=outage or _UNEXPECTED)
    return ending(State.DONE, result=storable_json(result))


def _record(job: Job, write: Callable[[], object]) -> None:
    """Wait out a database that is away, so that finished work is not done twice."""
    deadline = time.monotonic() + _OUTAGE_SECONDS
    while True:
        try:
            write()
        except (InterfaceError, OperationalError) as error:
            if time.monotonic() > deadline:
                raise  # The heartbeat ends, and housekeeping takes the job back.
            logger.warning("Could not yet record the end of %s: %s", job, error)
            connection.close()
            time.sleep(1)
        else:
            return


class _Heartbeat:
    """Reports on a job from a thread of its own.

    `progress` therefore costs nothing, and is safe in async code and inside a transaction.
    """

    def __init__(self, job: Job) -> None:
        self.counts: dict[str, Any] = {"done": 0, "total": None}
        self._job = job
        self._must_stop = False
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._keep_beating, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._ended.set()
        self._thread.join()

    def progress(self, done: int, total: int | None) -> None:
        self.counts = {"done": done, "total": total}
        if self._must_stop:
            raise Cancelled

    def _keep_beating(self) -> None:
        wanted = held(self._job).filter(cancel_requested=False)
        while not self._ended.wait(_BEAT_SECONDS):
            try:
                # Read first: on SQLite the write waits for as long as the job's own transaction.
                self._must_stop = not wanted.exists()
                held(self._job).update(heartbeat_at=Now(), missed_heartbeats=0, **self.counts)
            except (DatabaseError, InterfaceError) as error:
                logger.warning("Could not report on %s: %s", self._job, error)
                connection.close()
        connection.close()
