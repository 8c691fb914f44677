"""The worker process."""

import logging
import os
import signal
import threading
import time

from django.db import connection

from adr_site.jobs.presence import Presence
from adr_site.jobs.queue import held, send
from adr_site.jobs.recovery import WORKER_STOPPED, take_back
from adr_site.jobs.running import in_hand, run_job

logger = logging.getLogger(__name__)

_LOOK_SECONDS = 0.1
_HANDOVER_SECONDS = 8


def run_worker(concurrency: int, drain_seconds: int) -> None:
    """Work until a signal ends the process. After any but SIGTERM, housekeeping takes its jobs."""
    from adr_site.celery import RUN_JOB, celery_app

    presence = Presence(concurrency)
    leaving = threading.Event()

    def run(job_id: str) -> None:
        try:
            if not leaving.is_set():
                run_job(job_id)
        finally:
            connection.close()

    def leave(*signal_details: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        leaving.set()
        # This thread is the one that takes messages, so it takes no more while it waits.
        closing = threading.Thread(target=_close_down, args=[presence, drain_seconds], daemon=True)
        closing.start()
        closing.join(drain_seconds + _HANDOVER_SECONDS)
        os._exit(1 if closing.is_alive() else 0)

    # Celery would wait for the running jobs, which may take hours.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGTERM, leave)
    presence.start()
    app = celery_app()
    app.task(name=RUN_JOB)(run)
    app.WorkController(
        pool_cls="threads",
        concurrency=concurrency,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
    ).start()


def _close_down(presence: Presence, drain_seconds: int) -> None:
    """Let the running jobs finish if they do so soon, and hand the others over."""
    if in_hand:
        logger.warning("Stopping: running jobs have %s seconds to finish", drain_seconds)
    deadline = time.monotonic() + drain_seconds
    while in_hand and time.monotonic() < deadline:
        time.sleep(_LOOK_SECONDS)
    for job in list(in_hand.values()):
        if take_back(job, held(job), WORKER_STOPPED, is_handover=True):
            send(job.pk)
    presence.end()
