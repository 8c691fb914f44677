"""Inspect's logs and verifiers' output."""

import copy
import json
import zipfile
from contextlib import suppress

import pytest
from django.core.management import CommandError
from hypothesis import given, settings
from hypothesis import strategies as st

from adr_site.errors import InputError
from runs.imports.importing import ImportOptions, import_run
from runs.imports.merging import Mode
from runs.imports.readers.files import read_transcripts
from runs.models import Episode
from tests.support.tasks import command, make_task, write_jsonl
from tests.support.transcripts import (
    INSPECT_HEADER,
    episode_record,
    eval_members,
    inspect_sample,
    verdicts,
    verifiers_episode,
    verifiers_result,
    write_inspect_json,
    write_zstd_zip,
)


def steps_of(episode):
    return [(step.name or step.kind, step.state, step.text) for step in episode.steps.all()]


def write_log(folder, form, samples):
    if form == "json":
        return write_inspect_json(folder / "log.json", samples)
    if form == "zstd":
        return write_zstd_zip(folder / "log.eval", eval_members(samples))
    with zipfile.ZipFile(folder / "log.eval", "w", zipfile.ZIP_DEFLATED) as log:
        for member in eval_members(samples, header="_journal/start.json"):
            log.writestr(*member)
    return folder / "log.eval"


@pytest.mark.parametrize("form", ["json", "zstd", "unfinished, deflated"])
def test_each_epoch_of_an_inspect_log_is_an_episode_and_an_error_has_no_reward(
    task, tmp_path, form
):
    crashed = inspect_sample(epoch=2, value=0, error={"message": "The sandbox died."})
    command("import_run", write_log(tmp_path, form, [inspect_sample(), crashed]), "--name", "log")

    first, second = Episode.objects.order_by("pk")
    assert (first.task, first.answer.text, first.claimed_reward) == (task, "In 1931.", 0.5)
    assert steps_of(first)[1:] == [
        ("reasoning", "ok", "Look it up."),
        ("web_fetch", "ok", "The bridge opened in 1931."),
    ]
    assert (first.steps.last().seconds, first.seconds, first.fetches) == (0.25, 4, 1)
    assert (first.run.model, first.input_tokens, first.output_tokens) == ("test/agent", 15, 3)
    assert (second.status, second.reward, second.error) == ("failed", None, "The sandbox died.")


@pytest.mark.parametrize(
    ("value", "score", "reward"),
    [
        ("C", "", 1),
        ("P", "", 0.5),
        ("I", "", 0),
        (True, "", 1),
        ("0.25", "", 0.25),
        (float("nan"), "", None),
        ("excellent", "", None),
        ({"facts": 0.75, "style": "I"}, "", None),
        ({"facts": 0.75, "style": "I"}, "rubric.facts", 0.75),
    ],
)
def test_inspects_score_values_are_read_as_inspect_counts_them(tmp_path, value, score, reward):
    path = write_inspect_json(tmp_path / "log.json", [inspect_sample(value=value)])
    [entry] = read_transcripts(path, score=score)
    assert entry.transcript.reward == reward


def test_a_score_that_the_log_lacks_is_refused_with_those_that_it_has(db, tmp_path):
    path = write_inspect_json(tmp_path / "log.json", [inspect_sample()])
    with pytest.raises(CommandError, match="no score named 'match', only: rubric"):
        command("import_run", path, "--name", "log", "--score", "match")


def test_verdicts_in_a_scores_metadata_become_a_grade(task, tmp_path):
    metadata = {"judge": "test/grader", "verdicts": verdicts(True, False, False, False)}
    sample = inspect_sample(scores={"rubric": {"value": 0.5, "metadata": metadata}})
    command("import_run", write_inspect_json(tmp_path / "log.json", [sample]), "--name", "log")
    episode = Episode.objects.get()
    assert (episode.judge, episode.reward, episode.reward_is_claimed) == ("test/grader", 0.5, False)


def test_a_sample_that_was_run_again_counts_once_and_a_damaged_one_is_named(tmp_path):
    samples = [inspect_sample("first"), inspect_sample(value=0), inspect_sample(value=1)]
    path = write_zstd_zip(tmp_path / "log.eval", eval_members(samples))
    data = bytearray(path.read_bytes())
    data[90] ^= 0xFF
    path.write_bytes(data)

    damaged, retried = read_transcripts(path)

    assert (damaged.place, damaged.problem) == ("samples/first_epoch_1.json", "it is damaged.")
    assert retried.transcript.reward == 1


def test_a_row_number_is_not_taken_for_the_id_of_an_unrelated_task(task, import_records):
    make_task("0", question="What is the capital of Peru?")
    import_records(verifiers_result(example_id=0))
    assert Episode.objects.get().task == task


def test_a_verifiers_trace_has_its_weighted_reward_and_its_billed_tokens(task, import_records):
    import_records(verifiers_episode())

    episode = Episode.objects.get()
    assert (episode.task, episode.answer.text, episode.reward) == (task, "In 1931.", 0.75)
    assert (episode.input_tokens, episode.output_tokens) == (2000, 100)
    search = episode.steps.get(name="web_search")
    assert (search.input, search.error_code) == ({"query": "Kessel"}, "rate-limit")
    assert (search.seconds, episode.failed_searches) == (1, 1)


@pytest.mark.parametrize(
    ("row", "status"),
    [
        (verifiers_episode(ok=False, errors=[{"type": "Timeout", "message": "Slow."}]), "failed"),
        (verifiers_episode() | {"traces": [], "task": {"data": {"id": "bridge"}}}, "failed"),
        (verifiers_episode(rewards={}), "ungraded"),
        (verifiers_episode(rewards={"right": None, "brief": {"score": 1}}), "ungraded"),
        (verifiers_result(reward=0.0, error={"error": "ModelError", "message": "No."}), "failed"),
    ],
)
def test_a_verifiers_rollout_that_was_not_scored_has_no_reward(task, import_records, row, status):
    import_records(row)
    assert Episode.objects.values_list("status", "reward").get() == (status, None)


def test_older_verifiers_results_give_the_completion_and_not_the_reference_as_the_answer(
    task, tmp_path, import_records
):
    (tmp_path / "metadata.json").write_text('{"model": "test/agent"}')
    output = import_records(verifiers_result(), verifiers_result(completion="Plain.", reward=1.2))

    chat, plain = Episode.objects.order_by("pk")
    assert (chat.answer.text, chat.reward, chat.run.model) == ("In 1931.", 0.25, "test/agent")
    assert steps_of(chat)[2:] == [("web_search", "ok", "Opened in 1931.")]
    assert (plain.answer.text, plain.reward) == ("Plain.", 1.2)
    assert "outside 0 to 1, and was kept as it is (line 2)" in output


def places_in(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places_in(value[key])


FULL_RECORD = episode_record(
    id=1,
    judge="j",
    cutoff="2025-01-01",
    started_at=1.8e9,
    verdicts=[one | {"points": 1, "input_tokens": 1} for one in verdicts(1, 1, 0, 0)],
    steps=[{"type": "call", "name": "web_fetch", "input": {"url": "u"}, "seconds": 1}],
)
DOCUMENTS = [
    FULL_RECORD,
    verifiers_episode(),
    verifiers_result(),
    INSPECT_HEADER | {"samples": [inspect_sample()]},
]
ODD_VALUES = [None, True, -1, 10**400, 1e308, float("inf"), "", "\0", "x" * 300, "[", [], [[1]], {}]


@settings(max_examples=250)
@given(st.sampled_from(DOCUMENTS), st.integers(0, 999), st.sampled_from([*ODD_VALUES, [{}]]))
def test_an_odd_value_anywhere_is_stored_or_refused_and_never_a_crash(
    task, tmp_path, document, place, value
):
    document = copy.deepcopy(document)
    places = list(places_in(document))
    container, key = places[place % len(places)]
    container[key] = value
    with suppress(InputError):
        path = write_jsonl(tmp_path / "odd.json", [document])
        report = import_run(path, "odd", ImportOptions(mode=Mode.REPLACE))
        assert report.imported + report.updated + report.already_there == 1
        json.dumps(list(Episode.objects.values_list("reward")), allow_nan=False)
