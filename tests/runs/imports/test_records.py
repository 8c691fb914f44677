"""Our own episode records: their tasks, verdicts and rewards."""

import json
from dataclasses import replace
from datetime import date

import pytest
from django.core.management import CommandError

from grading.core.verdicts import Finding
from grading.corrections import corrected_reward
from grading.models import Answer, Correction, Grade, Verdict
from runs.deleting import delete_episodes
from runs.episodes import set_grade
from runs.models import Body, Episode, Run, Step
from tasks_app import changes
from tasks_app.content import Criterion
from tasks_app.models import Import, Origin
from tasks_app.redaction import redact_task
from tests.support.episodes import fetch_step, make_episode
from tests.support.tasks import RUBRIC, command, make_task, read_jsonl
from tests.support.transcripts import OPENED, QUESTION, episode_record, verdicts


def edit(task, **fields):
    content = replace(task.latest.content, **fields)
    return changes.add_version(task, content, origin=Origin.EDIT, by=None)


@pytest.mark.parametrize(
    ("fields", "status", "reward", "is_claimed"),
    [
        ({"verdicts": verdicts(True, True, False, True)}, "graded", 0.4, False),
        ({"verdicts": verdicts(False, False, False, True), "reward": None}, "graded", 0, False),
        ({"verdicts": verdicts("yes", 1, "false", 0)}, "graded", 0.8, False),
        ({"verdicts": verdicts(True, True, False, True), "reward": 0.9}, "graded", 0.4, False),
        ({"verdicts": verdicts(True, True, True)}, "ungraded", None, False),
        ({"verdicts": verdicts(True, True, True, None)}, "ungraded", None, False),
        ({"verdicts": verdicts(True), "reward": 0.7}, "graded", 0.7, True),
        ({"reward": 0}, "graded", 0, True),
        ({"reward": None}, "ungraded", None, False),
        ({"reward": float("nan")}, "ungraded", None, False),
        ({"reward": 0, "status": "failed"}, "failed", None, False),
        ({"reward": 0, "status": "ungraded"}, "ungraded", None, False),
        ({"reward": 0.5, "status": "completed"}, "graded", 0.5, True),
        ({"answer": ""}, "abandoned", None, False),
        ({"answer": None}, "abandoned", None, False),
    ],
)
def test_a_reward_comes_from_every_verdict_or_from_the_file_and_is_never_a_default(
    task, import_records, fields, status, reward, is_claimed
):
    import_records(episode_record(**fields))

    episode = Episode.objects.get()
    assert (episode.status, episode.reward, episode.corrected_reward) == (status, reward, reward)
    assert (episode.reward_is_claimed, episode.paid_reward) == (is_claimed, None)
    assert (episode.version, episode.release, episode.source) == (task.latest, None, "imported")


def test_verdicts_are_matched_by_trimmed_wording_and_take_the_rubrics_order_and_points(
    task, import_records
):
    given = verdicts(True, False, False, False)
    given[0] |= {"criterion": f"  {OPENED}\n", "points": 50, "reasoning": "Says so."}
    output = import_records(episode_record(verdicts=given[::-1]))

    grade = Episode.objects.get().grade
    assert (grade.judge, grade.reward) == ("imported", 0.5)
    first = grade.verdicts.first()
    assert (first.criterion_id, first.points, first.reasoning) == ("c1", 5, "Says so.")
    assert "points are not the rubric's, which were used instead (line 1)" in output


def test_a_verdict_that_fits_no_criterion_is_named_and_counts_for_nothing(task, import_records):
    given = [*verdicts(True, True, True), {"criterion": "Is polite", "met": False}]
    output = import_records(episode_record(), episode_record(verdicts=given))

    assert "not in the task's rubric were left out (line 2)" in output
    assert (Grade.objects.get().reward, Verdict.objects.count()) == (None, 3)
    assert Episode.objects.last().error == "The file has verdicts on 3 of the 4 criteria."


def test_verdicts_belong_to_the_version_that_they_fit(task, import_records):
    first = task.latest
    reweighted = edit(task, rubric=(replace(first.rubric[0], points=15), *first.rubric[1:]))
    longer = edit(task, rubric=(*reweighted.rubric, Criterion("Cites a source", 5)))
    plain = verdicts(True, False, False, False)
    with_points = [given | item for given, item in zip(plain, RUBRIC, strict=True)]
    import_records(
        episode_record(verdicts=with_points),
        episode_record(verdicts=plain),
        episode_record(verdicts=[*plain, {"criterion": "Cites a source", "met": False}]),
        episode_record(),
    )

    assert [(one.version, one.reward) for one in Episode.objects.order_by("pk")] == [
        (first, 0.5),
        (reweighted, 0.75),
        (longer, 0.6),
        (longer, None),
    ]


def test_a_task_is_found_by_id_or_else_by_a_question_that_only_it_has(task, import_records):
    make_task("7", question="Seven?")
    make_task("twin-1", question="Which twin?")
    make_task("twin-2", question="Which twin?")
    output = import_records(
        episode_record(task_id=7, question=QUESTION),
        episode_record(task_id="theirs", question=f"{QUESTION}\n"),
        episode_record(task_id="theirs", question="Which twin?", reward=0.5),
    )

    by_id, by_question, unmatched = Episode.objects.order_by("pk")
    assert (by_id.task.key, by_question.task, unmatched.task) == ("7", task, None)
    assert (unmatched.task_key, unmatched.question) == ("theirs", "Which twin?")
    assert "there is no rubric (line 3)" in output


def test_a_task_that_is_still_private_is_never_matched(task, import_records):
    Import.objects.update(is_private=True)
    import_records(episode_record(question=QUESTION))
    assert Episode.objects.get().task is None


def test_what_was_redacted_from_a_task_does_not_come_back_with_a_file(task, import_records):
    redact_task(task, by=None, extra=["Ostrava Steel"])
    said = "Ostrava Steel built it. " * 100
    given = [one | {"quote": said} for one in verdicts(True, True, False, False)]
    step = {"name": "web_search", "input": {"query": "ostrava steel"}, "text": said}
    import_records(episode_record(answer=said, verdicts=given, steps=[step]))

    assert Episode.objects.get().reward == 0.8
    stored = [list(model.objects.values()) for model in (Answer, Verdict, Step, Body, Episode)]
    assert "ostrava" not in str(stored).lower()


@pytest.mark.parametrize("is_imported_first", [True, False])
def test_redaction_reaches_a_transcript_that_has_only_the_question(
    db, import_records, is_imported_first
):
    record = {"question": QUESTION, "answer": "Kessel, in 1931."}
    if is_imported_first:
        import_records(record)
    redact_task(make_task(), by=None, extra=["Kessel"])
    if not is_imported_first:
        import_records(record)

    episode = Episode.objects.get()
    assert "the [redacted] bridge" in episode.question
    assert episode.answer.text == "[redacted], in 1931."


@pytest.mark.parametrize("extension", ["jsonl", "parquet"])
def test_an_export_comes_back_as_it_was(task, tmp_path, extension):
    steps = [
        (Step(kind="user", state="ok"), "When?"),
        fetch_step("https://a.example/é", "A long page. " * 200),
        fetch_step("https://b.example", "Error [not-found]: No.", "error"),
        (Step(kind="answer", name="submit_answer", state="ok"), "Reward: 0.5"),
    ]
    met = [Finding(True, "It does.", "1931"), False, False, False]
    terms = {"archive": "local", "cutoff": date(2025, 1, 2), "training_step": 0}
    graded = make_episode(task, met, steps=steps, input_tokens=7, **terms)
    Correction.objects.create(answer=graded.answer, wording=OPENED, met=False, note="Wrong year.")
    set_grade(graded, graded.grade)
    graded.save()
    make_episode(task, answer="")
    make_episode(task, answer=None, steps=[fetch_step("https://c.example", "A page.")])
    make_episode(task, answer=None, status="failed", error="The archive was down.")
    make_episode(task, status="graded", reward=2.5, corrected_reward=2.5, claimed_reward=2.5)
    Run.objects.update(model="test/agent")
    command("export_episodes", "--out", tmp_path / "before.jsonl")
    command("export_episodes", "--out", tmp_path / f"run.{extension}")
    delete_episodes(Episode.objects.all())
    Run.objects.all().delete()

    command("import_run", tmp_path / f"run.{extension}", "--name", "baseline")

    command("export_episodes", "--out", tmp_path / "after.jsonl")
    assert read_jsonl(tmp_path / "after.jsonl") == read_jsonl(tmp_path / "before.jsonl")
    again = Episode.objects.get(uid=graded.uid)
    assert (again.reward, again.corrected_reward, corrected_reward(again.grade)) == (0.5, 0, 0)
    assert (again.fetches, again.failed_fetches, again.answer_length) == (2, 1, 10)


def test_a_table_with_other_headers_is_read_once_they_are_named(task, tmp_path):
    path = tmp_path / "run.csv"
    path.write_text("Task ID;Text;Reward;Mood\nbridge;In 1931.;0,5;calm\nbridge;Later.;;calm\n")
    with pytest.raises(CommandError, match="row 2; row 3: answer is missing"):
        command("import_run", path, "--name", "table")

    output = command("import_run", path, "--name", "table", "--column", "answer=Text")

    found = Episode.objects.order_by("pk").values_list("answer__text", "reward")
    assert list(found) == [("In 1931.", 0.5), ("Later.", None)]
    assert "Columns not read: Mood" in output


def test_text_that_a_database_would_refuse_is_mended(task, tmp_path):
    step = {"name": "web_search", "input": {"query": "\0", "k": float("inf")}, "text": "\ud83d"}
    path = tmp_path / "run.jsonl"
    path.write_text(json.dumps(episode_record(answer="a\0b", steps=[step])))
    command("import_run", path, "--name", "odd")
    assert Answer.objects.get().text == "a\ufffdb"
    assert Step.objects.get().input == {"query": "\ufffd", "k": "inf"}


def test_a_spreadsheets_total_is_not_taken_for_an_episode(task, tmp_path):
    path = tmp_path / "run.csv"
    path.write_text("task_id,answer,reward\nbridge,In 1931.,0.5\nTotal,,0.5\n")
    with pytest.raises(CommandError, match="row 3: 'Total' looks like a summary"):
        command("import_run", path, "--name=sheet")
