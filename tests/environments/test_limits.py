"""What one agent may ask for, what it may reach, and what the log says of it."""

import re
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from openreward.api.errors import ToolCallError

from grading.models import Answer
from runs.analysis.counting import counts_as_zero
from runs.models import Episode, Step
from tests.support.accounts import token_for
from tests.support.agents import BareSession
from tests.support.fake_openai import error_reply
from tests.support.tasks import RUBRIC

OPENED = RUBRIC[0]["criterion"]
FIRST_TASK = {"split": "train", "index": 0}


@pytest.fixture(scope="module")
def server_variables(server_variables):
    return server_variables | {
        "ADR_MAX_BODY_BYTES": 10_000,
        "ADR_MAX_NESTING": 10,
        "ADR_MAX_ANSWER_LENGTH": 100,
        "ADR_MAX_STEPS": 3,
        "ADR_MAX_OPEN_SESSIONS": 4,
        "ADR_LOG_LEVEL": "info",
    }


@pytest.fixture
def session(server, release):
    return BareSession(server, token_for("agent")).create()


def rest(session, method, path="", body=None):
    address = f"{session.url}/api/v1/sessions/{session.sid}{path}"
    return httpx.request(method, address, json=body, headers=session.headers, timeout=60)


def test_a_body_that_is_announced_as_too_large_is_refused_before_it_is_sent(server):
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        connection.sendall(b"POST /call HTTP/1.1\r\nHost: a\r\nContent-Length: 10001\r\n\r\n")
        assert connection.recv(4096).startswith(b"HTTP/1.1 413")


def test_a_body_of_unknown_length_is_refused_once_it_is_too_large(session):
    parts = iter([b" " * 6000] * 2)
    reply = httpx.post(f"{session.url}/call", content=parts, headers=session.headers, timeout=60)
    assert reply.status_code == 413
    assert "10,000 bytes" in reply.json()["detail"]


def test_deep_nesting_is_refused_by_both_apis(session):
    deep = {"query": [[[[[[[[[["bridge"]]]]]]]]]]}
    for reply in (
        session.post("/call", {"name": "web_search", "input": deep}),
        rest(session, "POST", "/tools/web_search", deep),
    ):
        assert reply.status_code == 400
        assert "more than 10 levels" in reply.json()["detail"]
    assert session.call("web_search", query="[{" * 20)[1]["ok"]


def test_too_long_an_answer_is_neither_stored_nor_graded_and_a_shorter_one_may_follow(
    server, release, connect, fake_openai
):
    with connect(server).session(**FIRST_TASK) as session:
        with pytest.raises(ToolCallError, match="101 characters, and the limit is 100"):
            session.call_terminal_tool(OPENED.ljust(101, "é"))
        with pytest.raises(ToolCallError, match="ADR_MAX_ANSWER_LENGTH"):
            session.call_tool("web_search", {"query": "x" * 200})
        assert (Step.objects.get().input, Answer.objects.count()) == ({}, 0)
        assert fake_openai.requests == []
        assert session.call_terminal_tool(OPENED.ljust(100, "é")).reward == 0.5


def test_an_agent_whose_only_answer_was_too_long_counts_as_0(session):
    assert rest(session, "POST", "/answer", {"answer": "again " * 100}).status_code == 400
    rest(session, "DELETE")
    assert counts_as_zero(Episode.objects.get())


def test_inline_reasoning_has_a_limit_of_its_own(session):
    def answer_after(thought):
        return session.call("submit_answer", answer=f"{thought}</think>{OPENED.ljust(80, '.')}")[1]

    assert "the limit is 100" in answer_after("x" * 101)["error"]
    assert answer_after("x" * 100)["output"]["reward"] == 0.5


def test_an_episode_out_of_steps_can_still_repeat_a_call_and_answer(session, fake_backsearch):
    first = session.call("web_search", "first", query="bridge")
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda n: session.call("web_search", query=f"no {n}")[1], range(5)))
    refusals = [result["error"] for result in results if not result["ok"]]
    assert len(refusals) == 3
    assert "3 calls, which is the limit" in refusals[0]
    assert session.call("web_search", "first", query="bridge") == first
    assert (Step.objects.count(), len(fake_backsearch.requests)) == (3, 3)
    assert session.call("submit_answer", answer=OPENED)[1]["output"]["reward"] == 0.5


def test_malformed_answers_cannot_fill_an_episode_with_steps(session):
    for _ in range(15):
        assert rest(session, "POST", "/answer", {"wrong": "field"}).status_code == 400
    assert Step.objects.count() == 13


def test_a_token_has_so_many_episodes_under_way_and_no_more(server, release):
    token = token_for("agent")
    sessions = [BareSession(server, token) for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda session: session.post("/create", FIRST_TASK), sessions))
    opened = [one for one, reply in zip(sessions, replies, strict=True) if reply.is_success]
    assert sorted(reply.status_code for reply in replies) == [200] * 4 + [429] * 4
    assert "ADR_MAX_OPEN_SESSIONS" in next(r for r in replies if r.is_error).json()["detail"]

    opened[0].create()
    BareSession(server, token_for("agent")).create()
    opened[0].call("submit_answer", answer=OPENED)
    opened[1].post("/delete")
    more = [BareSession(server, token).post("/create", FIRST_TASK) for _ in range(3)]
    assert [reply.status_code for reply in more] == [200, 200, 429]


@pytest.mark.parametrize("role", ["agent", "researcher", "admin"])
def test_nobody_else_reaches_a_session_by_any_route(server, session, role):
    call_id, _ = session.call("web_search", query="bridge")
    stranger = BareSession(server, token_for(role, "a-stranger"), session.sid)
    retry = {"name": "web_search", "input": {"query": "bridge"}, "task_id": call_id}
    replies = [
        *(
            httpx.get(f"{server.url}/{path}", headers=stranger.headers, timeout=60)
            for path in ("prompt", "messages", "task_tools")
        ),
        stranger.post("/ping"),
        stranger.post("/call", retry),
        rest(stranger, "GET"),
        rest(stranger, "POST", "/tools/web_search", {"query": "bridge"}),
        rest(stranger, "POST", "/answer", {"answer": OPENED}),
    ]
    assert {(r.status_code, r.json()["detail"]) for r in replies} == {
        (404, "There is no such session.")
    }
    stranger.post("/delete_session")
    rest(stranger, "DELETE")
    assert (Episode.objects.get().status, Step.objects.count()) == ("open", 1)


def test_each_log_line_names_its_own_episode(server, release, fake_openai):
    fake_openai.intercept = lambda request: "refuse me" in repr(request.json) and error_reply(400)
    sessions = [BareSession(server, token_for("agent")).create() for _ in range(2)]
    with ThreadPoolExecutor() as pool:
        for session, answer in zip(sessions, ("refuse me", OPENED), strict=True):
            pool.submit(session.call, "submit_answer", answer=answer)
    refused, paid = (
        re.findall(rf" episode={episode.uid}: (.*)", server.output)
        for episode in Episode.objects.order_by("pk")
    )
    assert [line.split(":")[0] for line in refused] == ["Started", "Not graded", "Ended"]
    assert paid[1:] == ["Ended: graded, reward 0.5"]
    assert not any(session.sid in server.output for session in sessions)
