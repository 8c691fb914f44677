"""DRACO's layout, in which reports and verdicts are two files."""

import json
from dataclasses import replace

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError

from adr_site.jobs.models import Job
from runs.models import Episode
from tasks_app import changes
from tasks_app.models import Origin
from tests.support.jobs import run_queued_jobs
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
    def run(judgements, reports=(REPORT,), flags=()):
        path = write_jsonl(tmp_path / "verdicts.jsonl", judgements)
        return import_records(*reports, flags=("--verdicts", path, *flags))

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
    assert "The file of verdicts has none for this run and task (line 1)" in printed
    assert Episode.objects.get().reward is None


def test_verdicts_that_fit_two_reports_are_refused(judgement, import_with):
    with pytest.raises(CommandError, match="line 2: its verdicts could as well be an earlier"):
        import_with([judgement], [REPORT, REPORT | {"final": {"content": "In 1932."}}])
    assert not Episode.objects.exists()


def test_verdicts_that_come_after_their_reports_grade_them_when_asked_to(
    judgement, import_with, import_records
):
    import_records(REPORT)
    uid = Episode.objects.get().uid
    with pytest.raises(CommandError, match=r"changes 1 and lacks 0.*--replace"):
        import_with([judgement])
    import_with([judgement], flags=["--replace"])
    assert Episode.objects.values_list("uid", "reward", "judge").get() == (uid, 0.5, "their-judge")


@pytest.mark.parametrize("way", ["page", "route"])
def test_an_upload_takes_its_verdicts_and_names_no_flag(judgement, pages_as, api_as, settings, way):
    def send(**fields):
        fields["file"] = SimpleUploadedFile("solo.jsonl", json.dumps(REPORT).encode())
        if "verdicts" in fields:
            fields["verdicts"] = SimpleUploadedFile("solo.jsonl", json.dumps(judgement).encode())
        if way == "page":
            pages_as("researcher").post("/runs/import/", fields)
        else:
            api_as("researcher").post("/api/v1/run-imports", fields, format="multipart")
        run_queued_jobs()
        return Job.objects.latest("created_at")

    send()
    refused = send(verdicts=True)
    assert ("the option “Replace”" in refused.error, "--" in refused.error) == (True, False)
    job = send(verdicts=True, **({"mode": "replace"} if way == "page" else {"replace": True}))

    assert (job.result["updated"], Episode.objects.get().reward) == (1, 0.5)
    assert "solo, from solo.jsonl" in pages_as("researcher").get("/runs/import/").text
    assert not list(settings.ADR_DATA_DIR.glob("uploads/runs/*"))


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
