"""The worker that `adr serve` starts and looks after when there is no Redis."""

import logging
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings

logger = logging.getLogger(__name__)

_LOOK_SECONDS = 0.1
_RESTART_SECONDS = 5


def exit_when_stdin_closes() -> None:
    """The system closes the server's end of the pipe however the server dies."""

    def watch() -> None:
        while os.read(sys.stdin.fileno(), 1024):
            pass
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def local_worker() -> Iterator[None]:
    """Without Redis, have a worker running whenever a job waits for one."""
    stop = threading.Event()
    if not settings.REDIS_URL:
        threading.Thread(target=_supervise, args=[stop], daemon=True).start()
    try:
        yield
    finally:
        stop.set()


def _supervise(stop: threading.Event) -> None:
    # The first job starts the worker, so a server that only serves agents never pays for one.
    while not stop.wait(_LOOK_SECONDS):
        if not any(settings.ADR_QUEUE_DIR.glob("*.msg")):
            continue
        command = [sys.executable, sys.argv[0], "worker", "--attached"]
        try:
            with subprocess.Popen(command, stdin=subprocess.PIPE) as worker:
                while worker.poll() is None:
                    if stop.wait(_LOOK_SECONDS):
                        return
        except OSError as error:
            logger.error("Could not start a worker: %s", error)
        else:
            if worker.returncode != -signal.SIGINT:
                logger.warning("The worker ended with status %s", worker.returncode)
        stop.wait(_RESTART_SECONDS)
