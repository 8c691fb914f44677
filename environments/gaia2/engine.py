"""This process's ARE workers, and the stored scenarios that they play."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache

from django.conf import settings

from adr_site.db.access import in_db
from adr_site.errors import InputError
from are_gaia2 import pool
from are_gaia2.errors import Gaia2Error
from environments.gaia2.models import Scenario
from tasks_app.models import Version

_SOURCE_PREFIX = "sha256:"


@cache
def workers() -> pool.Pool:
    """They start when they are first needed, and end with this process."""
    return pool.Pool(settings.ADR_GAIA2_WORKERS, call_seconds=settings.ADR_GAIA2_CALL_SECONDS)


@contextmanager
def as_input_errors() -> Iterator[None]:
    """For work that a person asked for. The engine's messages may quote an oracle."""
    try:
        yield
    except Gaia2Error as error:
        raise InputError(str(error)) from error


def sources_of(digest: str) -> tuple[str]:
    """With this among its contents, a version and a release change whenever the file does."""
    return (_SOURCE_PREFIX + digest,)


def digest_in(sources: Sequence[str]) -> str:
    return sources[0].removeprefix(_SOURCE_PREFIX)


def scenario_of(version: Version) -> Scenario:
    return Scenario.objects.defer("packed_text").get(pk=digest_in(version.sources))


def stored_scenario(digest: str) -> pool.Scenario:
    async def fetch() -> str:
        return await in_db(lambda: Scenario.objects.only("packed_text").get(pk=digest).text)

    return pool.Scenario(digest, fetch)
