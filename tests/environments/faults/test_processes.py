"""Web processes that come and go while stock clients play."""

import signal
import socket

import psutil
import pytest

from tests.environments.faults.site import JUDGE_CALLS, OPENED, REWARDS
from tests.support.agents import BareSession
from tests.support.balancer import Balancer
from tests.support.servers import wait_until

pytestmark = pytest.mark.slow


def test_after_a_kill_in_mid_grading_every_waiting_client_is_paid_once(site, fake_openai, held):
    server = site.serve()
    fake_openai.intercept = held
    rewards = site.start_episodes(server)
    wait_until(lambda: len(fake_openai.requests) == JUDGE_CALLS, 200)
    server.kill()
    held.release()
    server.start()
    assert rewards() == REWARDS
    site.assert_each_was_stored_and_paid_once()


def test_any_process_serves_any_call_and_takes_over_from_one_that_is_killed(
    team, fake_openai, fake_backsearch, held
):
    servers = [team.serve(), team.serve()]
    fake_openai.intercept = held
    with Balancer(servers) as balancer:
        rewards = team.start_episodes(balancer)
        wait_until(lambda: len(fake_openai.requests) == JUDGE_CALLS, 200)
        assert all(balancer.calls[server] for server in servers)
        # The busier one is sure to be grading.
        max(
            servers, key=lambda one: _connections_to(fake_openai, psutil.Process(one.process.pid))
        ).kill()
        held.release()
        assert rewards() == REWARDS
    team.assert_each_was_stored_and_paid_once()
    assert len(fake_openai.requests) > JUDGE_CALLS
    assert len(fake_backsearch.bodies("/fetch")) == len(REWARDS)


def test_one_of_a_servers_processes_is_killed_and_replaced(team, fake_openai, held):
    server = team.serve("--workers", "2")
    fake_openai.intercept = held
    rewards = team.start_episodes(server)
    wait_until(lambda: len(fake_openai.requests) == JUDGE_CALLS, 200)
    parent = psutil.Process(server.process.pid)
    before = parent.children()
    max(before, key=lambda process: _connections_to(fake_openai, process)).kill()
    held.release()
    assert rewards() == REWARDS
    team.assert_each_was_stored_and_paid_once()
    wait_until(lambda: set(parent.children()) - set(before))


def test_a_fetch_that_a_killed_server_had_accepted_is_finished_by_the_next(
    alone, fake_backsearch, held
):
    server = alone.serve()
    fake_backsearch.intercept = lambda request: request.path == "/fetch" and held(request)
    rewards = alone.start_episodes(server)
    wait_until(lambda: len(fake_backsearch.bodies("/fetch")) == len(REWARDS), 200)
    server.kill()
    held.release()
    server.start()
    assert rewards() == REWARDS
    alone.assert_each_was_stored_and_paid_once()
    assert alone.episodes("e.searches, e.fetches") == [(1, 1)] * len(REWARDS)


@pytest.mark.parametrize("workers", ["1", "2"])
def test_sigterm_takes_no_new_work_and_finishes_the_grading_under_way(
    alone, fake_openai, held, workers
):
    server = alone.serve("--workers", workers)
    fake_openai.intercept = held
    rewards = alone.start_episodes(server)
    wait_until(lambda: len(fake_openai.requests) == JUDGE_CALLS, 200)
    server.process.send_signal(signal.SIGTERM)
    wait_until(lambda: _refuses_connections(server), 15)
    held.release()
    assert rewards() == REWARDS
    assert server.process.wait(60) in (0, -signal.SIGTERM)
    alone.assert_each_was_stored_and_paid_once()
    assert len(fake_openai.requests) == JUDGE_CALLS


def test_a_server_expires_an_abandoned_session_and_keeps_one_that_pings(alone):
    keys = {"OPENAI_API_KEY": "k", "OPENREWARD_API_KEY": "k"}
    server = alone.serve(ADR_SESSION_IDLE_SECONDS=5, **keys)
    abandoned, kept = (BareSession(server, alone.token) for _ in range(2))
    for session in (abandoned, kept):
        session.create(secrets={"openreward_api_key": "own-archive-key"})

    def has_expired():
        kept.post("/ping").raise_for_status()
        return alone.episodes("e.status")[0] == ("abandoned",)

    wait_until(has_expired)
    assert [bool(keys) for (keys,) in alone.episodes("s.sealed_keys")] == [False, True]
    assert abandoned.post("/ping").status_code == 410
    assert kept.call("submit_answer", answer=OPENED)[1]["output"]["reward"] == 0.5


def _connections_to(stand_in, process):
    port = int(stand_in.url.rpartition(":")[2])
    return sum(one.raddr.port == port for one in process.net_connections() if one.raddr)


def _refuses_connections(server):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", server.port)) != 0
