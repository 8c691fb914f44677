"""Which of a transcript's words are its answer, and what one without an answer counts as."""

import json
from pathlib import Path

import pytest

from runs.analysis.summary import mean_reward, task_results
from runs.models import Episode, Run
from tests.support.tasks import command, write_jsonl
from tests.support.transcripts import (
    INSPECT_HEADER,
    QUESTION,
    episode_record,
    eval_members,
    inspect_sample,
    verdicts,
    verifiers_episode,
    verifiers_result,
    write_zstd_zip,
)

FILES = Path(__file__).with_name("files")
ASKED = {"role": "user", "content": QUESTION}
CHATTER = "Let me check one more page."


def says(text, tool="", **arguments):
    call = {"id": "c", "function": {"name": tool, "arguments": json.dumps(arguments)}}
    return {"role": "assistant", "content": text, "tool_calls": [call] if tool else []}


def result(text="Done."):
    return {"role": "tool", "tool_call_id": "c", "content": text}


def inspect_log(*samples, **spec):
    return INSPECT_HEADER | {"eval": INSPECT_HEADER["eval"] | spec, "samples": samples}


def last_text(messages):
    return [one["content"] for one in messages if one["role"] == "assistant"][-1]


def as_inspect(messages, at_limit=False):
    limit = {"limit": {"type": "message", "limit": 4}} if at_limit else {}
    output = {"completion": last_text(messages)}
    return inspect_log(
        inspect_sample(messages=[ASKED, *messages], output=output, scores={}, **limit)
    )


def as_trace(messages, at_limit=False):
    nodes = [{"message": one} for one in (ASKED, *messages)]
    return verifiers_episode(
        nodes=nodes, rewards={}, stop_condition="max_turns" if at_limit else ""
    )


def as_result(messages, at_limit=False):
    return verifiers_result(completion=messages, reward=None, is_truncated=at_limit)


def as_record(messages, at_limit=False):
    answer = None if any(one.get("tool_calls") for one in messages) else last_text(messages)
    return episode_record(answer=answer, messages=messages, status="max_turns" if at_limit else "")


FORMATS = pytest.mark.parametrize("written", [as_inspect, as_trace, as_result, as_record])


@pytest.fixture
def imported(task, tmp_path):
    def run(*documents):
        output = command("import_run", write_jsonl(tmp_path / "log.json", documents), "--name=r")
        return Episode.objects.get(), output

    return run


def texts(episode, kind):
    return [step.text for step in episode.steps.filter(kind=kind)]


def mean_of(run):
    estimate = mean_reward(task_results(run.episodes.all()))
    return estimate and estimate.value


@FORMATS
@pytest.mark.parametrize("opening", ["<think>", ""])
def test_inline_reasoning_is_a_step_and_never_the_answer(imported, written, opening):
    episode, _ = imported(written([says(f"{opening}Perhaps 1931.</think>I could not find out.")]))
    assert episode.answer.text == "I could not find out."
    assert (texts(episode, "reasoning"), texts(episode, "assistant")) == (["Perhaps 1931."], [])


@FORMATS
def test_an_answer_that_quotes_the_tag_stays_whole(imported, written):
    answer = "Models end their reasoning with `</think>`, since 2025."
    assert imported(written([says(answer)]))[0].answer.text == answer


@FORMATS
def test_what_was_submitted_is_the_answer(imported, written):
    submitted = "<think>Or 1932?</think>In 1931."
    episode, _ = imported(written([says(CHATTER, "submit_answer", answer=submitted), result()]))
    assert (episode.answer.text, texts(episode, "assistant")) == ("In 1931.", [CHATTER])


@FORMATS
@pytest.mark.parametrize(
    ("messages", "at_limit"),
    [
        ([says(CHATTER, "web_search", query="Kessel"), result()], True),
        ([says(CHATTER, "web_search", query="Kessel")], False),
        ([says(CHATTER)], True),
        ([says(f"<think>{CHATTER}")], False),
    ],
)
def test_the_last_chatter_is_no_answer_and_the_rollout_counts_as_0(
    imported, written, messages, at_limit
):
    episode, output = imported(written(messages, at_limit))
    assert (episode.answer, episode.reward, episode.status) == (None, None, "abandoned")
    assert (mean_of(episode.run), episode.steps.filter(excerpt=CHATTER).count()) == (0, 1)
    assert "1 with no answer" in output


@pytest.mark.parametrize(
    ("row", "mean"),
    [
        (episode_record(answer=None), 0),
        (episode_record(answer=None, status="abandoned", reward=0.25), 0.25),
        (as_trace([says(CHATTER)], True) | {"ok": False}, 0),
        (verifiers_result(reward=0.5, is_truncated=True), 0.5),
        (verifiers_result(error={"error": "ModelError", "message": "Over context length."}), 0.25),
        (episode_record(answer=None, status="failed"), None),
        (episode_record(answer=None, status="cancelled"), None),
        (episode_record(answer=None, status="open"), None),
        (episode_record(answer=None, status="abandoned", counts_as_zero=False), None),
        (episode_record(answer=None, status="abandoned", is_cancelled=True), None),
        (episode_record(answer=None, status="abandoned", release="untouched-here"), None),
        (
            inspect_log(inspect_sample(messages=[ASKED], output={}, limit={"type": "operator"})),
            None,
        ),
    ],
)
def test_only_outages_and_cancelled_or_untouched_tries_are_left_out(imported, row, mean):
    episode, _ = imported(row)
    assert (episode.answer, mean_of(episode.run)) == (None, mean)


def test_a_reward_never_beats_its_own_verdicts(imported, pages_as):
    episode, output = imported(episode_record(reward=1, verdicts=verdicts(0, 0, 0, 0)))
    assert (episode.reward, episode.grade.reward, episode.claimed_reward) == (0, 0, 1)
    assert "The file's differs, and is a claim (line 1)" in output
    assert "claimed <b>1" in pages_as("researcher").get(episode.get_absolute_url()).text


def test_an_answer_may_be_a_number(imported):
    assert imported(episode_record(answer=1912))[0].answer.text == "1912"


def test_a_simulated_user_is_no_episode(imported):
    row = verifiers_episode()
    [user] = as_trace([says("###DONE###")])["traces"]
    row["traces"].append(user | {"id": "user", "agent": {"trainable": False}})
    episode, output = imported(row)
    assert (episode.answer.text, "not trainable" in output) == ("In 1931.", True)


@pytest.mark.parametrize(("reducer", "is_named"), [("max", True), ("mean", False)])
def test_a_reducer_that_is_not_ours_is_named(imported, reducer, is_named):
    log = inspect_log(inspect_sample(), config={"epochs": 2, "epochs_reducer": [reducer]})
    assert (f"epochs by {reducer}" in imported(log)[1]) == is_named


def test_a_role_may_have_several_models(imported):
    score = {"value": 0.5, "metadata": {"verdicts": verdicts(1, 0, 0, 0)}}
    roles = {"grader": [{"model": "a"}, {"model": "b"}]}
    episode, _ = imported(inspect_log(inspect_sample(scores={"rubric": score}), model_roles=roles))
    assert (episode.judge, episode.reward) == ("a+b", 0.5)


def test_the_headline_may_be_a_part_of_a_score(imported):
    log = inspect_log(inspect_sample(value={"style": 1, "quality": 0.75}))
    log["results"] = {"headline": {"scorer": "rubric", "score": "quality"}}
    assert imported(log)[0].reward == 0.75


def test_a_chunked_sample_is_one_episode_with_its_steps(task, tmp_path):
    sample = inspect_sample(attachments={})
    messages = sample.pop("messages")
    messages[2]["content"] = "attachment://0"
    members = {
        "sample.json": sample | {"events": [], "message_refs": [[0, 4]]},
        "messages/0.json": messages[:2],
        "messages/2.json": [*messages[2:], says("A grader's words.")],
        "events/0.json": sample["events"],
        "events/stats.json": {},
        "attachments/0.json": ["A page."],
        "skeleton.json": {},
    }
    named = [(f"samples/bridge_epoch_1/{k}", json.dumps(v).encode()) for k, v in members.items()]
    path = write_zstd_zip(tmp_path / "log.eval", named + eval_members([]))
    command("import_run", path, "--name=r")
    episode = Episode.objects.get()
    assert (episode.answer.text, texts(episode, "call")) == ("In 1931.", ["A page."])


def test_a_bare_trace_with_plain_rewards_is_read(imported):
    [trace] = verifiers_episode(rewards={"right": 0.5, "brief": 0.25})["traces"]
    episode, _ = imported(trace)
    assert (episode.answer.text, episode.reward) == ("In 1931.", 0.75)


FOUND = "The wheel last turned in 1912."


@pytest.mark.parametrize(
    ("file", "calls"),
    [
        (
            "results-without-call-ids.jsonl",
            [
                ("search_pages", {"query": "Orlen mill"}, "One hit: orlen_mill"),
                ("read_section", {"id": "orlen_mill:end"}, FOUND),
                ("read_section", {"id": "orlen_mill:storm"}, "A storm broke the sluice."),
            ],
        ),
        ("anthropic-blocks.jsonl", [("search", {"q": "Orlen mill"}, FOUND)]),
        ("inspect-server-side-search.json", [("search", {"query": "Orlen mill"}, FOUND)]),
    ],
)
def test_each_call_has_its_result_and_the_answer_is_there_once(db, file, calls):
    command("import_tasks", FILES / "tasks.jsonl", "--include")
    command("import_run", FILES / file, "--name=r")
    episode = Episode.objects.get()
    asked, *steps = episode.steps.all()
    assert [(step.name, step.input, step.text) for step in steps] == calls
    assert (asked.kind, {step.state for step in steps}) == ("user", {"ok"})
    assert (episode.task.key, episode.answer.text) == ("mill", "It stopped in 1912, after a storm.")


def test_two_models_in_one_file_are_never_pooled(db):
    assert "one run for each model" in command("import_run", FILES / "two-models.csv", "--name=r")
    assert "They already had 4." in command("import_run", FILES / "two-models.csv", "--name=r")
    assert [(run.name, run.model, mean_of(run)) for run in Run.objects.order_by("name")] == [
        ("r (alpha)", "alpha", 1),
        ("r (beta)", "beta", 0),
    ]
