"""Preparing the database, and using it from async code."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import ParamSpec, TypeVar

from django.conf import settings
from django.core.management import call_command
from django.db import InterfaceError, OperationalError, connection, transaction
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

from adr_site.errors import UnavailableError
from adr_site.text import shorten

P = ParamSpec("P")
T = TypeVar("T")

_POSTGRES_THREADS = 4


async def in_db(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Call `function` on a long-lived thread that keeps its connection.

    Django's own async wrappers start a thread and open a connection for each request, which costs
    more than an agent's call does.
    """

    def call() -> T:
        try:
            return function(*args, **kwargs)
        except (InterfaceError, OperationalError):
            connection.close()  # The next call connects afresh.
            raise

    return await asyncio.get_running_loop().run_in_executor(_threads(), call)


@contextmanager
def one_at_a_time(name: str) -> Iterator[None]:
    """A transaction that waits for any other of the same name, in any process."""
    with transaction.atomic():
        # SQLite has one writer at a time as it is.
        if connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                cursor.execute("SELECT pg_advisory_xact_lock(hashtext(%s))", [name])
        yield


def prepare_database() -> None:
    """Create or upgrade the tables. Processes that start together take turns."""
    with migration_lock():
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            call_command("migrate", verbosity=0, interactive=False, skip_checks=True)


@contextmanager
def migration_lock() -> Iterator[None]:
    """Held by whoever changes the tables. It names the cause if there is no way to connect."""
    if connection.vendor == "sqlite":
        with FileLock(settings.ADR_DATA_DIR / "migrate.lock"):
            yield
        return

    import psycopg

    # Outside the pool, which would answer a wrong address with a bare time-out.
    parameters = connection.get_connection_params()
    try:
        holder = psycopg.connect(**parameters, autocommit=True)
    except psycopg.OperationalError as error:
        raise UnavailableError(
            f"Cannot connect to the database at DATABASE_URL: {shorten(str(error), 300)}"
        ) from error
    with holder:
        holder.execute("SELECT pg_advisory_lock(hashtext('migrate'))")
        yield


@cache
def _threads() -> ThreadPoolExecutor:
    count = 1 if connection.vendor == "sqlite" else _POSTGRES_THREADS
    return ThreadPoolExecutor(count, thread_name_prefix="database")
