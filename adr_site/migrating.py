"""Creating and upgrading the tables."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

from adr_site.errors import UnavailableError
from adr_site.text import shorten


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
