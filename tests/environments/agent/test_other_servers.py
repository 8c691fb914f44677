"""The agent on servers other than OpenAI's, and on OpenAI's where it refuses."""

from importlib import import_module

import pytest
from django.apps import apps

from environments.agent.models import Attempt
from runs.models import Episode, Run
from tests.environments.agent.helpers import failing_run, outcomes, run_agent
from tests.support.fake_agent import ANSWER, FETCH, SEARCH, Turn, say
from tests.support.fake_openai import OVERFLOWS, REFUSALS, chat_reply, counting, error_reply
from tests.support.scripted_server import Reply
from tests.support.tasks import command

both_apis = pytest.mark.parametrize("api", ["responses", "chat"])
NEEDS_NO_REASONING = error_reply(
    400, "", "Function tools with reasoning_effort are not supported in /v1/chat/completions."
)


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr("adr_site.retries._FIRST_WAIT_SECONDS", 0.001)


def change_replies(agent, fake_openai, change):
    def respond(request):
        reply = agent.respond(request)
        return reply and change(reply, agent.asked[-1])

    fake_openai.intercept = respond


@both_apis
@pytest.mark.parametrize("opening", ["<think>", ""])
def test_inline_reasoning_is_a_step_and_earns_nothing(agent, api, opening):
    agent.script = [say(f"{opening}{ANSWER}</think>I could not find out.")]

    run_agent("--api", api)

    episode = Episode.objects.get()
    assert (episode.answer.text, episode.reward) == ("I could not find out.", 0)
    assert episode.steps.get(kind="reasoning").text == ANSWER


@both_apis
def test_an_answer_that_quotes_the_tag_as_code_stays_whole(agent, api):
    agent.script = [say(text := f"{ANSWER} Some models end on `</think>`, and then reply.")]

    run_agent("--api", api)

    assert Episode.objects.values_list("answer__text", "reward").get() == (text, 0.8)


@both_apis
@pytest.mark.parametrize(
    "turn",
    [
        say(f"<think>{ANSWER}"),
        Turn(ANSWER, SEARCH.calls),
        Turn(ANSWER, SEARCH.calls, is_cut_short=True),
    ],
    ids=["never stops thinking", "chatter at the turn limit", "half a call"],
)
def test_last_words_that_are_no_answer_are_not_graded(agent, api, turn):
    agent.script = [turn]

    assert "No answer, which counts as 0." in run_agent("--api", api, "--max-turns", 2)
    assert Episode.objects.values_list("answer", "is_cancelled").get() == (None, False)


@pytest.mark.parametrize(
    ("api", "ending"),
    [
        ("chat", chat_reply(ANSWER, finish_reason="abort").body),
        ("chat", chat_reply(ANSWER, finish_reason="server_interrupted").body),
        ("responses", {"status": "cancelled"}),
        ("responses", {"status": "incomplete", "incomplete_details": {"reason": "abort"}}),
    ],
)
def test_a_reply_that_the_server_interrupted_is_an_outage(agent, fake_openai, api, ending):
    agent.script = [say(ANSWER)]
    change_replies(agent, fake_openai, lambda reply, asked: Reply(reply.body | ending))

    failing_run("--api", api)

    assert outcomes() == [("bridge", "failed")]
    assert "interrupted" in Episode.objects.get().error


def test_ollama_is_played_over_the_api_that_admits_to_a_cut_reply(agent, fake_openai):
    agent.script = [Turn(ANSWER, is_cut_short=True)]
    as_ollama = {"id": "resp_482913", "status": "completed"}
    change_replies(agent, fake_openai, lambda reply, asked: Reply(reply.body | as_ollama))

    assert "uses Chat Completions" in run_agent()
    assert outcomes() == [("bridge", "abandoned")]


@both_apis
def test_a_conversation_whose_front_the_server_dropped_is_not_graded(agent, fake_openai, api):
    agent.script = [SEARCH, FETCH, FETCH, say(ANSWER)]
    counts = [1500, 2500, 3900, 2050]
    change_replies(agent, fake_openai, lambda reply, asked: counting(reply, counts[asked.turn]))

    assert "The server cut the prompt" in run_agent("--api", api)
    assert outcomes() == [("bridge", "abandoned")]


@pytest.mark.parametrize("error", OVERFLOWS + REFUSALS)
def test_an_overflow_or_a_content_policy_gets_no_second_try(agent, error):
    agent.script = [error]

    assert "counts as 0" in run_agent("--run", "once")
    assert "nothing to play" in run_agent("--resume", "once")
    assert (outcomes(), len(agent.asked)) == ([("bridge", "abandoned")], 1)


def test_stored_overflows_are_not_played_again_and_stored_outages_are(agent):
    agent.script = [error_reply(503, retry_after=0)]
    failing_run("--all", "--run", "old")
    overflow = "The agent's model failed. m refused the request (It exceeds the max_model_len)."
    Episode.objects.filter(task__key="tunnel").update(error=overflow)

    import_module("environments.agent.migrations.0003_overflows_are_not_outages").forfeit(
        apps, None
    )
    agent.script = [say(ANSWER)]

    assert "Mean reward: 0.400" in run_agent("--resume", "old")
    assert outcomes() == [("bridge", "failed"), ("bridge", "graded"), ("tunnel", "abandoned")]
    assert Attempt.objects.filter(is_forfeited=True).count() == 1


@pytest.mark.parametrize("flags", [["--api", "chat"], []])
def test_a_model_that_takes_tools_only_without_reasoning_is_played_so(agent, api_as, flags):
    agent.has_responses = False
    agent.script = lambda asked: (
        say(ANSWER) if asked.body.get("reasoning_effort") == "none" else NEEDS_NO_REASONING
    )

    printed = run_agent(*flags, "--all", "--concurrency", 1)

    assert printed.count("plays with the effort “none”") == 1
    assert (outcomes(), len(agent.asked)) == ([("bridge", "graded"), ("tunnel", "graded")], 3)
    status = api_as("researcher").get(f"/api/v1/agent-runs/{Run.objects.get().pk}").json()
    assert status["reasoning_turned_off"]


def test_a_chosen_effort_is_never_changed(agent):
    agent.script = [NEEDS_NO_REASONING]

    _, error = failing_run("--api", "chat", "--effort", "high")

    assert "Choose that effort, or Responses" in error
    assert len(agent.asked) == 1


def test_a_deployment_of_a_reasoning_model_gets_its_reasoning_back(agent, fake_openai):
    change_replies(agent, fake_openai, lambda reply, _: Reply(reply.body | {"model": "gpt-6-luna"}))

    command("run_agent", "--model", "our-deployment")

    assert agent.asked[-1].body["include"] == ["reasoning.encrypted_content"]
    assert outcomes() == [("bridge", "graded")]
