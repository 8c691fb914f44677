"""Jobs in real worker processes, on both brokers."""

import os
import shutil
import signal
import socket
import subprocess
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from adr_site.celery import celery_app
from adr_site.jobs.apps import JobsConfig
from adr_site.jobs.models import Job
from adr_site.jobs.queue import start_job
from tests.support import servers
from tests.support.accounts import account
from tests.support.jobs import TEST_KINDS, WAIT, adr_with_test_kinds, pass_time_in_silence
from tests.support.servers import database_of_the_tests, free_port, wait_until

# Housekeeping runs at least as often as sessions expire.
QUICK_HOUSEKEEPING = {"ADR_SESSION_IDLE_SECONDS": 1}


@pytest.fixture(autouse=True)
def _kinds(monkeypatch, tmp_path, settings, transactional_db):
    monkeypatch.setattr(JobsConfig, "job_kinds", TEST_KINDS)
    monkeypatch.setattr(servers, "ADR", adr_with_test_kinds(tmp_path))
    celery_app.cache_clear()
    shutil.rmtree(settings.ADR_QUEUE_DIR, ignore_errors=True)
    yield
    celery_app.cache_clear()


@pytest.fixture
def gate(tmp_path):
    return tmp_path / "gate"


@pytest.fixture
def spawn():
    with ExitStack() as cleanup:

        def spawned(*command, **variables):
            process = cleanup.enter_context(subprocess.Popen(command, env=os.environ | variables))
            cleanup.callback(process.kill)
            return process

        yield spawned


def start(gate):
    return start_job(WAIT, account("reviewer"), {"until": str(gate)})


def wait_for(job, **fields):
    return wait_until(Job.objects.filter(pk=job.pk, **fields).first)


def wait_for_recovery_from(**stuck):
    wait_until(lambda: not pass_time_in_silence(**stuck))


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return bool(state) and not state.startswith(b"Z")


def test_a_page_follows_one_job_to_its_end_and_cancels_another(start_server, page_as, gate):
    server = start_server()
    page = page_as(server, "reviewer")
    finishing, endless = start(gate), start(gate / "never")

    page.goto(server.url + endless.get_absolute_url())
    expect(page.get_by_text("1 of 2 steps")).to_be_visible()
    page.get_by_role("button", name="Cancel the job").click()
    expect(page.get_by_text("This job was cancelled.")).to_be_visible()

    page.goto(server.url + finishing.get_absolute_url())
    expect(page.get_by_text("1 of 2 steps")).to_be_visible()
    gate.touch()
    expect(page.locator(".page-head .badge")).to_have_text("done")


def test_a_killed_worker_is_replaced_and_nothing_outlives_a_killed_server(start_server, gate):
    server = start_server("--workers", "2", **QUICK_HOUSEKEEPING)
    job = start(gate)
    [first] = wait_for(job, done=1).result["pids"]
    os.kill(first, signal.SIGKILL)

    wait_for_recovery_from(state="running", attempt=1)
    _, second = wait_for(job, result__pids__1__isnull=False).result["pids"]
    assert is_alive(second)
    server.process.kill()
    wait_until(lambda: not is_alive(second) and not _listens(server.port))


def test_a_lost_or_half_written_message_only_delays_its_job(start_server, settings, gate):
    gate.touch()
    job = start(gate)
    [message] = settings.ADR_QUEUE_DIR.glob("*.msg")
    message.write_bytes(b"")
    server = start_server(**QUICK_HOUSEKEEPING)
    wait_until(lambda: not message.exists())
    wait_for_recovery_from(state="queued")
    assert wait_for(job, finished_at__isnull=False).state == "done"
    assert "WARNING" not in server.output


def test_on_redis_jobs_survive_an_outage_and_a_killed_worker(
    start_server, spawn, settings, gate, tmp_path
):
    if not shutil.which("redis-server"):
        pytest.skip("needs redis-server on PATH")
    port = free_port()
    settings.REDIS_URL = f"redis://127.0.0.1:{port}/0"
    variables = {"REDIS_URL": settings.REDIS_URL}
    job = start(gate)  # Redis is not up yet, so this message is lost.

    spawn("redis-server", "--bind", "127.0.0.1", "--port", str(port), "--dir", str(tmp_path))
    wait_until(lambda: _listens(port))
    start_server(**variables, **QUICK_HOUSEKEEPING)
    first = spawn(servers.ADR, "worker", **variables, **database_of_the_tests())
    wait_for_recovery_from(state="queued")
    wait_for(job, done=1)
    first.send_signal(signal.SIGINT)
    first.wait()

    second = spawn(servers.ADR, "worker", **variables, **database_of_the_tests())
    gate.touch()
    wait_for_recovery_from(state="running", attempt=1)
    assert wait_for(job, state="done").result == {"pids": [first.pid, second.pid]}
    assert not settings.ADR_QUEUE_DIR.exists()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
