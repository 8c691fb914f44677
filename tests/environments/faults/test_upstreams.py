"""Upstreams that hang, throttle or return junk. A reward is right, or there is none."""

import itertools
from collections import defaultdict

import pytest
from openreward.api.errors import ToolFailed

from tests.environments.faults.site import OPENED, REWARDS
from tests.support.fake_openai import error_reply
from tests.support.scripted_server import HANG_UP, Reply

pytestmark = pytest.mark.slow

IMPATIENT = {"ADR_MODEL_TIMEOUT_SECONDS": 3, "ADR_ARCHIVE_TIMEOUT_SECONDS": 3}


@pytest.fixture
def faults(held):
    return {
        "hangs": held,
        "throttles": lambda request: error_reply(429, "rate_limit_exceeded", retry_after=1),
        "returns junk": lambda request: Reply(b"\xff<html>{"),
        "returns the wrong JSON": lambda request: Reply({"choices": 7, "hits": 7, "text": 7}),
        "hangs up": lambda request: HANG_UP,
    }


def test_every_reward_is_right_when_the_first_try_at_each_request_fails(
    alone, fake_openai, fake_backsearch, faults
):
    kinds, tries = itertools.cycle(faults.values()), defaultdict(itertools.count)

    def fail_at_first(request):
        return None if next(tries[repr(request.json)]) else next(kinds)(request)

    fake_openai.intercept = fake_backsearch.intercept = fail_at_first
    assert alone.start_episodes(alone.serve(**IMPATIENT))() == REWARDS
    alone.assert_each_was_stored_and_paid_once()


@pytest.mark.parametrize(("upstream", "status"), [("judge", "ungraded"), ("archive", "failed")])
def test_a_lasting_fault_ends_its_episode_with_no_reward_and_spares_the_others(
    alone, fake_openai, fake_backsearch, faults, upstream, status
):
    server = alone.serve(**IMPATIENT)

    def fail_if_named(request):
        named = [fault for name, fault in faults.items() if f"<{name}>" in repr(request.json)]
        return named[0](request) if named else None

    def play_into(name):
        with alone.session(server) as session:
            if upstream == "archive":
                session.call_tool("web_search", {"query": f"<{name}>"})
            return session.call_terminal_tool(f"{OPENED} <{name}>")

    fake_openai.intercept = fake_backsearch.intercept = fail_if_named
    episodes = [alone.in_background(play_into, name) for name in faults]
    for episode in episodes:
        with pytest.raises(ToolFailed, match="no reward"):
            episode.result(200)
    stored = alone.episodes("e.status, e.reward, e.paid_reward, s.sealed_keys, a.id IS NOT NULL")
    assert stored == [(status, None, None, "", upstream == "judge")] * len(faults)
    assert alone.play(server, OPENED) == 0.5
