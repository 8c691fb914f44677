"""Using the database from async code, and locks by name."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import ParamSpec, TypeVar

from django.db import InterfaceError, OperationalError, connection, transaction

from adr_site.db.outages import describe_outage
from adr_site.db.threads import DatabaseThreads

logger = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")

_POSTGRES_THREADS = 4
_PATIENCE_SECONDS = 120


def in_db(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> asyncio.Future[T]:
    """Call `function` on a long-lived thread that keeps its connection. Await the result.

    Django's own async wrappers start a thread and open a connection for each request, which costs
    more than an agent's call does.
    """
    return _threads().submit(partial(function, *args, **kwargs))


async def in_db_patiently(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Retry through a database restart or a full disk, to store what has been paid for.

    A try that seemed to fail may have been committed, so `function` must be safe to repeat.
    """
    deadline = time.monotonic() + _PATIENCE_SECONDS
    has_failed = False
    while True:
        try:
            return await in_db(function, *args, **kwargs)
        except (InterfaceError, OperationalError) as error:
            if time.monotonic() > deadline or not describe_outage(error):
                raise
            if not has_failed:
                logger.warning("Cannot store a result yet. %s", describe_outage(error))
        has_failed = True
        await asyncio.sleep(1)


@contextmanager
def one_at_a_time(name: str) -> Iterator[None]:
    """A transaction that waits for any other of the same name, in any process."""
    with transaction.atomic():
        # SQLite has one writer at a time as it is.
        if connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                cursor.execute("SELECT pg_advisory_xact_lock(hashtext(%s))", [name])
        yield


@cache
def _threads() -> DatabaseThreads:
    return DatabaseThreads(1 if connection.vendor == "sqlite" else _POSTGRES_THREADS)
