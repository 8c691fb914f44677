"""What a worker does with a job's id."""

import json
import logging
import threading
from typing import Any, Self

from django.db import DatabaseError, InterfaceError, connection
from django.db.models import F
from django.db.models.functions import Now

from adr_site.errors import AppError
from adr_site.jobs.kinds import Cancelled, kind_named
from adr_site.jobs.models import Job, State
from adr_site.jobs.queue import end_job, held
from adr_site.text import storable_json

logger = logging.getLogger(__name__)

_BEAT_SECONDS = 0.5
_UNEXPECTED = "Something went wrong in the worker. Its log has the cause."


def run_job(job_id: str) -> None:
    """Run the job, unless it is no longer waiting: a message can arrive twice."""
    job = Job.objects.select_related("owner").filter(pk=job_id, state=State.QUEUED).first()
    if job is None or not _claim(job):
        return
    with _Heartbeat(job) as heartbeat:
        state, fields = _outcome(job, heartbeat)
        end_job(job, held(job), state, **heartbeat.standing, **fields)


def _claim(job: Job) -> bool:
    waiting = Job.objects.filter(pk=job.pk, state=State.QUEUED, attempt=job.attempt)
    job.state, job.attempt = State.RUNNING, job.attempt + 1
    return bool(waiting.update(state=job.state, attempt=F("attempt") + 1, heartbeat_at=Now()))


def _outcome(job: Job, heartbeat: "_Heartbeat") -> tuple[State, dict[str, Any]]:
    try:
        result = kind_named(job.kind).run(job, heartbeat.progress)
        json.dumps(result, allow_nan=False)  # If it cannot be stored, the job fails here.
    except (Cancelled, Exception, BaseExceptionGroup) as error:
        # A task group wraps what its tasks raise.
        cause: BaseException = error
        while isinstance(cause, BaseExceptionGroup):
            cause = cause.exceptions[0]
        if isinstance(cause, Cancelled):
            return State.CANCELLED, {}
        if isinstance(cause, AppError):
            return State.FAILED, {"error": str(cause)}
        logger.exception("%s failed", job)
        return State.FAILED, {"error": _UNEXPECTED}
    return State.DONE, {"result": storable_json(result)}


class _Heartbeat:
    """Reports on a job from a thread of its own.

    `progress` therefore costs nothing, and is safe in async code and inside a transaction.
    """

    def __init__(self, job: Job) -> None:
        self.standing: dict[str, Any] = {"done": 0, "total": None}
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
        self.standing = {"done": done, "total": total}
        if self._must_stop:
            raise Cancelled

    def _keep_beating(self) -> None:
        wanted = held(self._job).filter(cancel_requested=False)
        while not self._ended.wait(_BEAT_SECONDS):
            try:
                # Read first: on SQLite the write waits for as long as the job's own transaction.
                self._must_stop = not wanted.exists()
                held(self._job).update(heartbeat_at=Now(), missed_heartbeats=0, **self.standing)
            except (DatabaseError, InterfaceError) as error:
                logger.warning("Could not report on %s: %s", self._job, error)
                connection.close()
        connection.close()
