import asyncio
import errno
from dataclasses import replace

import pytest
from django.db import OperationalError, transaction

from adr_site.errors import ForbiddenError, InputError
from adr_site.jobs import queue
from adr_site.jobs.apps import JobsConfig
from adr_site.jobs.kinds import Cancelled
from adr_site.jobs.models import Job
from adr_site.jobs.queue import MOST_ATTEMPTS, cancel_job, recover_jobs, start_job
from adr_site.jobs.running import run_job
from tests.support import jobs
from tests.support.accounts import account
from tests.support.jobs import WAIT, WAIT_ONCE, pass_time_in_silence, run_queued_jobs

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def _kinds(monkeypatch):
    monkeypatch.setattr(JobsConfig, "job_kinds", jobs.TEST_KINDS)


@pytest.fixture
def upload(tmp_path):
    path = tmp_path / "upload"
    path.touch()
    return path


@pytest.fixture
def start(upload):
    def started(kind=WAIT, **parameters):
        defaults = {"until": str(upload), "upload": str(upload)}
        return start_job(kind, account("reviewer"), defaults | parameters)

    return started


@pytest.fixture
def job_does(monkeypatch):
    return lambda run: monkeypatch.setattr(jobs, "WAIT", replace(WAIT, run=run))


@pytest.fixture
def sent(monkeypatch):
    ids = []
    monkeypatch.setattr(queue, "send", lambda job_id: not ids.append(job_id))
    return ids


def lose_worker(job):
    for _ in range(2):
        pass_time_in_silence()
        recover_jobs()
    job.refresh_from_db()


def test_a_job_keeps_its_progress_and_result_and_is_cleaned_up(start, upload):
    start()
    job = run_queued_jobs()
    assert (job.state, job.done, job.total, len(job.result["pids"])) == ("done", 2, 2, 1)
    assert not upload.exists()


def test_a_message_that_arrives_twice_runs_the_job_once(start, job_does):
    runs = []
    job_does(lambda job, progress: runs.append(run_job(str(job.pk))) or {})
    job = start()
    run_job(str(job.pk))
    run_job(str(job.pk))
    assert len(runs) == 1


def test_an_expected_failure_is_shown_as_text(start, upload, pages_as):
    start(refuse="The <b>zip</b> is cut short.")
    job = run_queued_jobs()
    page = pages_as("reviewer").get(job.get_absolute_url()).text
    assert job.state == "failed"
    assert "The &lt;b&gt;zip&lt;/b&gt; is cut short." in page
    assert not upload.exists()


def test_a_bug_goes_to_the_log_and_not_to_the_page(start, job_does, caplog):
    job_does(lambda job, progress: {}["a secret"])
    start()
    job = run_queued_jobs()
    assert job.state == "failed"
    assert "a secret" not in job.error
    assert "a secret" in caplog.text


def fail_with(error):
    def run(job, progress):
        raise error

    return run


def test_a_full_disk_is_named_as_the_cause(start, job_does):
    job_does(fail_with(OSError(errno.ENOSPC, "No space left on device")))
    start()
    assert "No space left on device" in run_queued_jobs().error


def test_a_job_that_keeps_losing_the_database_is_given_up(start, job_does):
    job_does(fail_with(OperationalError("the connection is lost")))
    start()
    assert [run_queued_jobs().state for _ in range(MOST_ATTEMPTS)] == ["queued", "queued", "failed"]
    assert "The database became unavailable" in Job.objects.get().error


def test_a_result_that_is_not_json_fails_the_job(start, job_does):
    job_does(lambda job, progress: {"cost": float("nan")})
    start()
    assert run_queued_jobs().state == "failed"


@pytest.mark.parametrize(("error", "state"), [(Cancelled, "cancelled"), (InputError, "failed")])
def test_a_task_group_does_not_hide_why_a_job_stopped(start, job_does, error, state):
    async def stop():
        raise error("The cause.")

    async def work():
        async with asyncio.TaskGroup() as group:
            group.create_task(stop())

    job_does(lambda job, progress: asyncio.run(work()))
    start()
    job = run_queued_jobs()
    assert (job.state, job.error) == (state, "The cause." if state == "failed" else "")


def test_a_failing_clean_up_does_not_keep_a_job_running(start, tmp_path):
    start(upload=str(tmp_path / "missing"))
    assert run_queued_jobs().state == "done"


def test_a_job_cancelled_while_queued_never_runs_but_is_cleaned_up(start, upload, api_as):
    job = start()
    assert api_as("reviewer").post(f"/api/v1/jobs/{job.pk}/cancel").data["state"] == "cancelled"
    run_job(str(job.pk))
    assert Job.objects.get().result is None
    assert not upload.exists()


def test_cancelling_a_finished_job_changes_nothing(start):
    start()
    job = run_queued_jobs()
    cancel_job(job)
    assert (job.state, job.cancel_requested) == ("done", False)


@pytest.mark.parametrize(
    ("kind", "role", "name", "sees"),
    [
        (WAIT, "reviewer", None, True),
        (WAIT, "admin", None, True),
        (WAIT, "reviewer", "test-reviewer-2", False),
        (WAIT, "researcher", None, False),
        (WAIT, "agent", None, False),
        (WAIT_ONCE, "reviewer", None, True),
        (WAIT_ONCE, "admin", None, False),
    ],
)
def test_a_job_is_for_its_owner_and_unless_private_for_admins(
    start, pages_as, api_as, kind, role, name, sees
):
    job = start(kind)
    pages, api = pages_as(role, name), api_as(role, name)
    replies = [
        pages.get(f"/jobs/{job.pk}/"),
        pages.get(f"/jobs/{job.pk}/progress/"),
        api.get(f"/api/v1/jobs/{job.pk}"),
        api.post(f"/api/v1/jobs/{job.pk}/cancel"),
        pages.post(f"/jobs/{job.pk}/cancel/", follow=True),
    ]
    assert {reply.status_code for reply in replies} == {200 if sees else 404}
    assert api.get("/api/v1/jobs").data["count"] == sees
    assert (str(job.pk) in pages.get("/jobs/").text) == sees
    assert Job.objects.get().cancel_requested == sees


def test_an_owner_who_loses_the_role_loses_the_job(start, api_as):
    job = start()
    api = api_as("reviewer")
    job.owner.role = "agent"
    job.owner.save()
    assert api.get(f"/api/v1/jobs/{job.pk}").status_code == 404
    with pytest.raises(ForbiddenError):
        start_job(WAIT, job.owner, {})


def test_a_job_that_keeps_waiting_is_sent_again(start, sent):
    job = start()
    recover_jobs()
    assert sent == []
    pass_time_in_silence()
    recover_jobs()
    recover_jobs()
    assert sent == [job.pk]


def test_one_silence_does_not_take_a_job_from_its_worker(start, sent):
    start()
    Job.objects.update(state="running", attempt=1)
    pass_time_in_silence()
    recover_jobs()
    recover_jobs()
    assert (Job.objects.get().state, sent) == ("running", [])


@pytest.mark.parametrize(
    ("kind", "row", "state"),
    [
        (WAIT, {}, "queued"),
        (WAIT, {"attempt": MOST_ATTEMPTS}, "failed"),
        (WAIT, {"attempt": MOST_ATTEMPTS, "handovers": 1}, "queued"),
        (WAIT, {"cancel_requested": True}, "cancelled"),
        (WAIT_ONCE, {}, "failed"),
    ],
)
def test_no_job_stays_running_after_its_worker_dies(start, sent, upload, kind, row, state):
    job = start(kind)
    Job.objects.update(**{"state": "running", "attempt": 1} | row)
    lose_worker(job)
    assert job.state == state
    assert bool(sent) == upload.exists() == (state == "queued")


def test_a_worker_that_was_given_up_for_dead_cannot_end_the_job(start, job_does, sent, upload):
    job_does(lambda job, progress: lose_worker(Job.objects.get()) or {"from": "the old worker"})
    start()
    job = run_queued_jobs()
    assert (job.state, job.result) == ("queued", None)
    assert upload.exists()


@pytest.mark.django_db(transaction=True)
def test_a_job_can_be_cancelled_inside_its_own_transaction(start, job_does):
    def work(job, progress):
        cancel_job(Job.objects.get())
        with transaction.atomic():
            account("reviewer", "half-written")
            while True:
                progress(1, None)

    job_does(work)
    job = start()
    assert run_queued_jobs().state == "cancelled"
    assert not type(job.owner).objects.filter(username="half-written").exists()
