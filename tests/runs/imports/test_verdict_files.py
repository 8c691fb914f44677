"""DRACO's layout, in which reports and verdicts are two files."""

from dataclasses import replace

import pytest
from django.core.management import CommandError

from runs.models import Episode
from tasks_app import changes
from tasks_app.models import Origin
from tests.support.tasks import write_jsonl

REPORT = {
    "schema": "trustedrouter.fusion_draco.replay.v1",
    "config_id": "solo",
    "task_id": "bridge",
    "final": {"content": "It opened in 1931."},
}


@pytest.fixture
def judgement(task):
    criteria = [{"id": item.id, "met": item.points == 5} for item in task.latest.rubric]
    return {
        "schema": "trustedrouter.fusion_draco.rejudge.v1",
        "config_id": "solo",
        "task_id": "bridge",
        "judges": [{"model": "their-judge", "criteria": criteria}],
    }


@pytest.fixture
def import_with(import_records, tmp_path):
    def run(judgements, reports=(REPORT,)):
        path = write_jsonl(tmp_path / "verdicts.jsonl", judgements)
        return import_records(*reports, flags=("--verdicts", path))

    return run


def test_verdicts_stay_with_the_wording_that_was_judged(task, judgement, import_with):
    first, *others = task.latest.rubric
    content = replace(task.latest.content, rubric=(replace(first, wording="Says 1932"), *others))
    changes.add_version(task, content, origin=Origin.EDIT, by=None, based_on=1)

    import_with([judgement, judgement | {"status": "failed", "judges": []}])

    grade = Episode.objects.get().grade
    assert (grade.reward, grade.judge, grade.version.number) == (0.5, "their-judge", 1)


def test_another_runs_verdicts_are_not_taken(judgement, import_with):
    printed = import_with([judgement | {"config_id": "fusion"}])
    assert "--verdicts has none for this run and task (line 1)" in printed
    assert Episode.objects.get().reward is None


def test_verdicts_that_fit_two_reports_are_refused(judgement, import_with):
    with pytest.raises(CommandError, match="line 2: its verdicts could as well be an earlier"):
        import_with([judgement], [REPORT, REPORT | {"final": {"content": "In 1932."}}])
    assert not Episode.objects.exists()


def test_verdicts_that_come_after_their_reports_are_not_dropped_in_silence(
    judgement, import_with, import_records
):
    import_records(REPORT)
    assert "--verdicts changed nothing" in import_with([judgement])


def test_an_empty_verdict_file_imports_nothing(task, import_with):
    with pytest.raises(CommandError, match="holds no verdicts"):
        import_with([])
    assert not Episode.objects.exists()


def test_the_two_files_are_told_apart(judgement, import_with, import_records):
    with pytest.raises(CommandError, match="holds verdicts and no answers"):
        import_records(judgement)
    with pytest.raises(CommandError, match="takes the rows of DRACO's rejudge files"):
        import_with([REPORT])


def test_rows_with_the_same_fault_are_named_together(db, import_records):
    with pytest.raises(CommandError) as refusal:
        import_records(*[{"task_id": "bridge"}] * 30, {"answer": "Of no task."})
    assert str(refusal.value).count("answer is missing") == 1
    assert "line 5; and 25 more: answer is missing" in str(refusal.value)
    assert "line 31: task_id is missing" in str(refusal.value)
