"""Which workers there are, for `adr doctor`, health checks and metrics."""

import logging
import socket
import threading
import uuid
from datetime import timedelta

from django.db import DatabaseError, InterfaceError, connection
from django.db.models import QuerySet
from django.db.models.functions import Now

from adr_site.jobs.models import Worker

logger = logging.getLogger(__name__)

_BEAT_SECONDS = 10
_GONE_AFTER = timedelta(seconds=35)


def live_workers() -> QuerySet[Worker]:
    return Worker.objects.filter(seen_at__gte=Now() - _GONE_AFTER)


class Presence:
    """Keeps this process among the live workers."""

    def __init__(self, concurrency: int) -> None:
        self._id = uuid.uuid4()
        self._facts = {"host": socket.gethostname(), "concurrency": concurrency}
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._keep_beating, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def end(self) -> None:
        self._ended.set()
        self._thread.join()
        Worker.objects.filter(pk=self._id).delete()

    def _keep_beating(self) -> None:
        while not self._ended.is_set():
            try:
                if not Worker.objects.filter(pk=self._id).update(seen_at=Now()):
                    Worker.objects.exclude(pk__in=live_workers()).delete()
                    Worker.objects.create(pk=self._id, **self._facts)
            except (DatabaseError, InterfaceError) as error:
                logger.warning("Could not say that this worker is there: %s", error)
            finally:
                connection.close()
            self._ended.wait(_BEAT_SECONDS)
