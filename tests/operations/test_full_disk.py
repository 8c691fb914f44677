"""A limit on the size of a process's files stands in for a full disk."""

import secrets
import shlex

import httpx
import psutil
import pytest
from django.conf import settings

from adr_site.jobs.models import Job
from tests.support import servers
from tests.support.accounts import token_for
from tests.support.tasks import read_jsonl, task_record, write_jsonl

pytestmark = pytest.mark.slow

MEGABYTE = 1 << 20


@pytest.fixture
def filled(installation):
    """With 2 MB of tasks that do not compress, and a backup of them."""
    tasks = [task_record(f"t{n}", reference_answer=secrets.token_hex(25_000)) for n in range(40)]
    write_jsonl(installation.folder / "tasks.jsonl", tasks)
    installation.run("import_tasks", "tasks.jsonl", "--include")
    installation.run("backup", "--out", "backup.zip")
    return installation


@pytest.fixture
def with_little_room(monkeypatch, tmp_path_factory):
    script = tmp_path_factory.mktemp("programs") / "adr"
    script.write_text(f'#!/bin/sh\nulimit -f 512\nexec {shlex.quote(servers.ADR)} "$@"\n')
    script.chmod(0o755)

    def run(installation, *arguments):
        with monkeypatch.context() as patch:
            patch.setattr(servers, "ADR", str(script))
            return installation.run(*arguments, check=False)

    return run


def test_exports_and_backups_say_so_and_leave_the_old_file_whole(filled, with_little_room):
    out = filled.folder / "out"
    out.mkdir()
    for name in ("old.zip", "old.jsonl", "old.csv", "old.parquet"):
        (out / name).write_text("the old file")
        command = "backup" if name.endswith(".zip") else "export_tasks"
        result = with_little_room(filled, command, "--out", f"out/{name}")
        assert result.returncode == 1
        assert result.stderr == f"Error: Cannot write out/{name}: File too large.\n"
    assert [path.read_text() for path in out.iterdir()] == ["the old file"] * 4


def test_a_restore_says_so_and_leaves_the_database_as_it_was(filled, with_little_room, tmp_path):
    on_sqlite = {"DATABASE_URL": "", "ADR_DATA_DIR": tmp_path / "other data"}
    filled.variables |= on_sqlite
    write_jsonl(tmp_path / "one.jsonl", [task_record("was-here")])
    filled.run("import_tasks", "one.jsonl")

    [line] = with_little_room(filled, "restore", "backup.zip", "--replace").stderr.splitlines()
    assert "Nothing was restored" in line
    filled.run("export_tasks", "--out", "one.jsonl")
    assert [task["id"] for task in read_jsonl(tmp_path / "one.jsonl")] == ["was-here"]


@pytest.fixture
def api(start_server):
    """A client of a server whose files cannot pass 20 MB, until `api.make_room()`."""
    if not hasattr(psutil, "RLIMIT_FSIZE"):
        pytest.skip("needs a system that can limit a running process")
    server, unlimited = start_server(), psutil.RLIM_INFINITY
    process = psutil.Process(server.process.pid)
    process.rlimit(psutil.RLIMIT_FSIZE, (20 * MEGABYTE, unlimited))
    headers = {"X-API-Key": token_for("admin")}
    with httpx.Client(base_url=f"{server.url}/api/v1", headers=headers, timeout=60) as client:
        client.make_room = lambda: process.rlimit(psutil.RLIMIT_FSIZE, (unlimited, unlimited))
        yield client


@pytest.mark.parametrize("route", ["run-imports", "label-sets/import"])
def test_an_upload_that_does_not_fit_is_refused_and_leaves_nothing(api, route):
    refusal = api.post(route, files={"file": ("large.jsonl", b" " * 21 * MEGABYTE)})
    assert (refusal.status_code, refusal.json()["code"]) == (503, "unavailable")
    assert "File too large" in refusal.json()["detail"]
    assert not Job.objects.exists()
    assert not list(settings.ADR_DATA_DIR.glob("uploads/*/*/large.jsonl"))
    assert api.get("me").status_code == 200


def test_an_upload_in_pieces_goes_on_once_there_is_room(api):
    piece = b" " * 7 * MEGABYTE
    files = [{"name": "tasks.jsonl", "size": 3 * len(piece)}]
    upload = (
        f"uploads/{api.post('uploads', json={'holds': 'task_file', 'files': files}).json()['id']}"
    )

    def put(number):
        return api.put(f"{upload}/files/0?offset={number * len(piece)}", content=piece)

    assert [put(number).is_success for number in range(2)] == [True, True]
    assert "File too large" in put(2).json()["detail"]
    assert api.post(f"{upload}/job", json={}).status_code == 409
    api.make_room()
    assert put(2).is_success
    assert api.get(upload).json()["received"] == [3 * len(piece)]
    api.delete(upload)
