"""The database, Redis and the disk fail while stock clients play."""

import httpx
import psutil
import pytest

from tests.environments.faults.site import JUDGE_CALLS, OPENED, REWARDS
from tests.support.balancer import Balancer
from tests.support.servers import wait_until

pytestmark = pytest.mark.slow


def test_verdicts_that_arrive_while_postgres_is_down_are_stored_when_it_is_back(
    team, fake_openai, held
):
    server = team.serve()
    fake_openai.intercept = held
    rewards = team.start_episodes(server)
    wait_until(lambda: len(fake_openai.requests) == JUDGE_CALLS, 200)
    team.postgres.kill()
    try:
        held.release()
        refusal = httpx.get(f"{server.url}/splits", headers={"X-API-Key": team.token}, timeout=90)
    finally:
        team.postgres.start()
    assert (refusal.status_code, refusal.json()["code"]) == (503, "unavailable")
    assert rewards() == REWARDS
    team.assert_each_was_stored_and_paid_once()
    assert len(fake_openai.requests) == JUDGE_CALLS


def test_clients_that_start_while_postgres_is_down_wait_for_it(team):
    server = team.serve()
    team.postgres.stop()
    try:
        rewards = team.start_episodes(server)
        # More refusals than the client takes of an ordinary 503.
        wait_until(lambda: server.output.count("became unavailable") > 4 * len(REWARDS), 200)
    finally:
        team.postgres.start()
    assert rewards() == REWARDS
    team.assert_each_was_stored_and_paid_once()


def test_processes_share_the_judges_limit_and_grade_on_through_a_redis_restart(
    team, fake_openai, held
):
    servers = [team.serve(ADR_JUDGE_CONCURRENCY=5) for _ in range(2)]
    fake_openai.intercept = held
    with Balancer(servers) as balancer:
        rewards = team.start_episodes(balancer)
        team.wait_for_answers()
        wait_until(lambda: len(fake_openai.requests) >= 5)
        assert len(fake_openai.requests) == 5
        team.redis.kill()
        try:
            held.release()
            assert rewards() == REWARDS
        finally:
            team.redis.start()
        team.assert_each_was_stored_and_paid_once()
        assert len(fake_openai.requests) == JUDGE_CALLS
        assert team.play(balancer, OPENED) == 0.5


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_FSIZE"), reason="needs Linux's prlimit")
def test_on_a_full_disk_nothing_is_acknowledged_and_clients_go_on_once_there_is_room(
    alone, fake_openai, held
):
    server = alone.serve()
    fake_openai.intercept = held
    rewards = alone.start_episodes(server)
    wait_until(lambda: len(fake_openai.requests) == JUDGE_CALLS, 200)

    # The log is still short enough to be written. The database's files are not.
    process = psutil.Process(server.process.pid)
    no_limit = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (30_000, no_limit[1]))
    held.release()
    opening = {"split": "train", "index": 0, "secrets": {"openai_api_key": "k", "api_key": "k"}}
    refusal = httpx.post(
        f"{server.url}/api/v1/sessions",
        json=opening,
        headers={"X-API-Key": alone.token},
        timeout=60,
    )
    assert refusal.status_code == 503
    assert "disk may be full" in refusal.json()["detail"]
    wait_until(lambda: server.output.count("Cannot store a result") >= len(REWARDS))
    assert alone.episodes("e.status") == [("grading",)] * len(REWARDS)

    process.rlimit(psutil.RLIMIT_FSIZE, no_limit)
    assert rewards() == REWARDS
    alone.assert_each_was_stored_and_paid_once()
    assert len(fake_openai.requests) == JUDGE_CALLS
