"""Default settings, behind a real PgBouncer in transaction mode."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest

from tests.operations.backups import tables
from tests.support.servers import Installation, wait_until
from tests.support.services import PgBouncer, Postgres, running
from tests.support.tasks import RUBRIC, read_jsonl, task_record, write_jsonl

pytestmark = pytest.mark.slow

OFFLINE = {"ADR_JUDGE_MODEL": "offline", "ADR_WEB_ARCHIVE": "local"}
LEFT_IN_A_SESSION = (
    "SELECT (SELECT count(*) FROM pg_prepared_statements) + (SELECT count(*) FROM pg_cursors "
    "WHERE is_holdable) + (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory')"
)


@pytest.fixture
def pooler():
    # Django sets the time zone once, for what it takes to be its own session.
    with running(Postgres, "-c", "timezone=Asia/Tokyo") as own, running(PgBouncer, own) as service:
        yield service


@pytest.fixture
def pooled(pooler, tmp_path):
    with ExitStack() as cleanup:
        yield Installation(tmp_path, cleanup, DATABASE_URL=pooler.url, **OFFLINE)


def test_commands_episodes_jobs_and_backups_work(pooled, pooler, tmp_path):
    def token(name):
        return pooled.run("create_token", name, "--role", "admin").stdout.strip()

    with ThreadPoolExecutor() as threads:
        [key, _] = threads.map(token, ("first", "second"))
    write_jsonl(tmp_path / "tasks.jsonl", [task_record(f"t{n}") for n in range(600)])
    pooled.run("import_tasks", "tasks.jsonl", "--include")
    pooled.run("build_dataset")

    server = pooled.serve()
    with httpx.Client(base_url=f"{server.url}/api/v1", headers={"X-API-Key": key}) as api:

        def play(number):
            opened = api.post("sessions", json={"task_id": f"t{number}"}, timeout=60)
            path = f"sessions/{opened.raise_for_status().json()['id']}/answer"
            return api.post(path, json={"answer": RUBRIC[0]["criterion"]}, timeout=60).json()

        with ThreadPoolExecutor(4) as threads:
            assert [paid.get("reward") for paid in threads.map(play, range(12))] == [0.5] * 12
        assert len(api.get("tasks.jsonl", timeout=60).text.splitlines()) == 600
        file = ("old.jsonl", json.dumps({"task_id": "t0", "answer": "In 1931.", "reward": 1}))
        job = api.post("run-imports", files={"file": file}, timeout=60).json()["id"]
        wait_until(lambda: api.get(f"jobs/{job}", timeout=60).json()["finished_at"])
        assert api.get(f"jobs/{job}", timeout=60).json()["state"] == "done"
    server.kill()

    pooled.run("regrade", "old")
    pooled.run("backup", "--out", "first.zip")
    pooled.run("restore", "first.zip", "--replace")
    pooled.run("backup", "--out", "second.zip")
    assert tables(tmp_path / "second.zip") == tables(tmp_path / "first.zip")
    pooled.run("export_episodes", "--out", "episodes.jsonl")
    assert len(read_jsonl(tmp_path / "episodes.jsonl")) == 13
    assert {pooler.query(LEFT_IN_A_SESSION)[0] for _ in range(20)} == {(0,)}


def test_with_no_pooler_statements_are_still_prepared(team_installation):
    team_installation.run("create_token", "trainer", "--role", "agent")
    script = (
        "from django.db import connection as c; from adr_site.accounts.tokens import _WITH_DIGEST; "
        "[_WITH_DIGEST.first('none') for _ in range(3)]; "
        "print(c.cursor().execute('SELECT count(*) FROM pg_prepared_statements').fetchone())"
    )
    assert team_installation.run("shell", "--no-imports", "-c", script).stdout == "(1,)\n"
