"""What an upload's answer is, and how large an upload may be."""

import json
from datetime import timedelta

import pytest
from django.utils import timezone

from environments.callers import Caller
from environments.rollouts import building, pacing
from environments.rollouts.events import read_event
from environments.rollouts.models import Message, Rollout
from environments.rollouts.receiving import receive_events
from runs.analysis.counting import counts_as_zero
from runs.models import Episode, Run
from tasks_app.redaction import redact_task
from tests.support.rollouts import ANSWER, conversation, outline, rollout_events, say, search
from tests.support.tasks import command, make_task

QUOTING = "Reasoning ends with `</think>`."


def submit(answer):
    call = {"type": "tool_call", "name": "submit_answer", "content": json.dumps({"answer": answer})}
    return [call, {"type": "tool_result", "content": "Reward: 0.5"}]


@pytest.mark.parametrize(
    ("messages", "answer", "steps"),
    [
        ([say("assistant", "<think>1931?</think>No idea.")], "No idea.", "reasoning"),
        ([say("assistant", "1931?</think>No idea.")], "No idea.", "reasoning"),
        ([say("assistant", QUOTING)], QUOTING, ""),
        (
            [*submit("1932?</think>In 1931."), say("assistant", "I have sent it.")],
            "In 1931.",
            "reasoning submit_answer assistant",
        ),
        ([say("assistant", "One more page."), *search("Kessel")], None, "assistant web_search"),
        ([say("assistant", "<think>Perhaps 1931")], None, "reasoning"),
    ],
)
def test_only_the_answer_is_the_answer(agent, messages, answer, steps):
    for event in rollout_events([*messages[:-1], messages[-1] | {"isFinished": True}]):
        agent.send([event])
    episode = Episode.objects.get()
    assert (episode.answer and episode.answer.text, outline(episode)) == (answer, steps.split())
    assert (episode.reward, counts_as_zero(episode)) == (None, answer is None)


def test_an_upload_with_inline_reasoning_joins_its_episode(agent):
    agent.play()
    agent.send(rollout_events(conversation(answer=f"<think>Hm.</think>{ANSWER}")))
    assert outline(Episode.objects.get())[-2:] == ["reasoning", "submit_answer"]


def test_chatter_that_was_graded_half_way_gives_way_to_the_answer(agent):
    events = rollout_events(conversation())
    agent.send(events[:3])
    command("regrade", "training", "--judge=offline")
    agent.send(events[3:])
    episode = Episode.objects.get()
    assert (episode.answer.text, episode.reward, episode.status) == (ANSWER, None, "ungraded")


def test_two_models_are_not_pooled_in_one_run(agent):
    for model in ("alpha", "beta", "alpha"):
        agent.send(rollout_events(conversation(), run_info={"model_name": model}))
    assert {run.name: (run.model, run.episodes.count()) for run in Run.objects.all()} == {
        "training": ("alpha", 2),
        "training (beta)": ("beta", 1),
    }


@pytest.mark.parametrize(
    ("messages", "complaint"),
    [
        ([say("assistant", "x" * 400_001)], "has 400,001 characters, and the limit is 400,000"),
        (submit("x" * 400_001)[:1], "has 400,001 characters"),
        (search("Kessel")[:1] * 4999, "more than 5,000 calls"),
        ([say("user", "Go on.", index=10**20)], "more than 20,050 messages"),
    ],
    ids=["message", "submission", "calls", "messages"],
)
def test_an_upload_is_held_to_the_limits(agent, messages, complaint):
    events = rollout_events([*search("Kessel") * 2, *messages])
    agent.send(events[:5])
    reply = agent.post(events[5:])
    assert (reply.status_code, complaint in reply.json()["detail"]) == (400, True)
    assert (Message.objects.count(), Episode.objects.get().answer) == (4, None)


@pytest.fixture
def readings(task, monkeypatch):
    """How many messages each rebuild has read."""
    counts, upload = [], building.Upload
    monkeypatch.setattr(pacing, "SHORT", 8)
    monkeypatch.setattr(building, "Upload", lambda read: counts.append(len(read)) or upload(read))
    return counts


@pytest.fixture
def task(db):
    return make_task(included=True)


def receive_long_rollout(last):
    """In this process, where the readings are counted."""
    messages = [message for number in range(100) for message in search(f"query {number}")]
    events = [read_event(event) for event in rollout_events([*messages, last], "long")]
    for start in range(0, len(events), 5):
        receive_events(Caller(None), "long", events[start : start + 5])


def test_the_work_of_a_long_upload_grows_only_with_its_length(readings):
    receive_long_rollout(say("assistant", ANSWER, isFinished=True, reward=0.5))
    episode = Episode.objects.get()
    assert (episode.answer.text, episode.reward, episode.searches) == (ANSWER, 0.5, 100)
    assert sum(readings) < 4 * 200


def test_a_long_upload_that_just_stops_is_redacted_at_once_and_caught_up_with(task, readings):
    redact_task(task, by=None, extra=["Ostrava Steel"])
    receive_long_rollout(search("Ostrava Steel")[0])
    assert (Rollout.objects.get().is_behind, Episode.objects.get().status) == (True, "open")
    assert "Ostrava" not in str(list(Message.objects.values()))

    Rollout.objects.update(last_event_at=timezone.now() - timedelta(minutes=1))
    pacing.catch_up()
    assert (Episode.objects.get().searches, Rollout.objects.get().is_behind) == (101, False)
