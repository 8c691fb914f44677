from contextlib import ExitStack

import pytest

from tests.environments.faults.site import Site
from tests.support.servers import Installation
from tests.support.services import Postgres, Redis, running


@pytest.fixture(scope="module")
def _alone(tmp_path_factory):
    with ExitStack() as cleanup:
        yield Site(Installation(tmp_path_factory.mktemp("alone"), cleanup, DATABASE_URL=""))


@pytest.fixture(scope="module")
def _team(tmp_path_factory):
    with running(Postgres) as postgres, running(Redis) as redis, ExitStack() as cleanup:
        services = {"DATABASE_URL": postgres.url, "REDIS_URL": redis.url}
        installation = Installation(tmp_path_factory.mktemp("team"), cleanup, **services)
        yield Site(installation, postgres, redis)


@pytest.fixture
def alone(_alone, fake_openai, fake_backsearch):
    """An installation on SQLite, with no Redis."""
    with _alone.for_one_test(fake_openai, fake_backsearch):
        yield _alone


@pytest.fixture
def team(_team, fake_openai, fake_backsearch):
    """An installation with a PostgreSQL and a Redis of its own."""
    with _team.for_one_test(fake_openai, fake_backsearch):
        yield _team


@pytest.fixture(params=["alone", "team"])
def site(request):
    return request.getfixturevalue(request.param)
