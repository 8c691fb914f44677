"""Fault tests mean nothing unless these services really go away and really come back."""

import pytest

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_postgres_comes_back_with_what_was_committed(own_postgres, ending):
    own_postgres.query("CREATE TABLE kept AS SELECT 7 AS number")
    getattr(own_postgres, ending)()
    assert not own_postgres.answers()
    own_postgres.start()
    assert own_postgres.query("SELECT number FROM kept") == [(7,)]


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_redis_comes_back(own_redis, ending):
    getattr(own_redis, ending)()
    assert not own_redis.answers()
    own_redis.start()
    assert own_redis.answers()


def test_a_team_installation_uses_the_private_database(team_installation, own_postgres):
    team_installation.run("create_token", "trainer", "--role", "agent")
    assert own_postgres.query("SELECT username FROM accounts_user") == [("trainer",)]
