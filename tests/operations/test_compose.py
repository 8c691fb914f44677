"""No Docker engine is needed: Compose reads the file, and its commands run as plain processes."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tomllib
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import psutil
import pytest

from tests.support.servers import free_port, wait_until
from tests.support.services import Postgres, Redis, running
from tests.support.tasks import RUBRIC, task_record, write_jsonl

PROJECT = Path(__file__).parents[2]
PASSWORD = "p@ss/word of the test"


@pytest.fixture
def compose(tmp_path):
    """Reads a copy of the file, so that nobody's own .env gets into a test."""
    program = shutil.which("docker-compose") or pytest.skip("needs docker-compose on the PATH")
    shutil.copy(PROJECT / "docker-compose.yml", tmp_path)

    def config(**variables):
        (tmp_path / ".env").write_text("".join(f"{k}='{v}'\n" for k, v in variables.items()))
        command = [program, "config", "--format", "json"]
        return subprocess.run(command, cwd=tmp_path, env={}, capture_output=True, text=True)

    return config


def test_it_does_not_start_without_a_password_of_ones_own(compose):
    result = compose()
    assert result.returncode != 0
    assert "Put a password of your own in .env" in result.stderr


def test_it_is_valid_has_no_secret_and_opens_one_loopback_port(compose):
    result = compose(POSTGRES_PASSWORD=PASSWORD)
    assert (result.returncode, result.stderr) == (0, "")
    services = json.loads(result.stdout)["services"]
    secrets = {
        value
        for service in services.values()
        for name, value in service.get("environment", {}).items()
        if re.search("PASSWORD|KEY|TOKEN", name)
    }
    assert secrets == {PASSWORD, ""}
    ports = [(n, port["host_ip"]) for n, s in services.items() for port in s.get("ports", [])]
    assert ports == [("web", "127.0.0.1")]
    volumes = {
        n: [volume["source"] for volume in s.get("volumes", [])] for n, s in services.items()
    }
    assert volumes == {"web": ["data"], "worker": ["data"], "postgres": ["postgres"], "redis": []}


def test_the_image_is_given_all_that_the_wheel_is_built_from():
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text())
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    needed = {*wheel["packages"], *wheel["force-include"], project["project"]["readme"]}
    assert needed <= set(re.findall(r"^!(.+)", (PROJECT / ".dockerignore").read_text(), re.M))


class PlainProcesses:
    """The file's services, with its hosts, ports and volume swapped for the test's."""

    def __init__(self, services, folder, cleanup):
        self._services, self._folder, self._cleanup = services, folder, cleanup
        postgres = cleanup.enter_context(running(Postgres, *services["postgres"]["command"][1:]))
        redis = cleanup.enter_context(running(Redis, *services["redis"]["command"][1:]))
        postgres.query(f"CREATE DATABASE {services['postgres']['environment']['POSTGRES_USER']}")
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self._swaps = {
            "0.0.0.0": "127.0.0.1",
            "@postgres:": "@127.0.0.1:",
            "//redis:": "//127.0.0.1:",
            "5432": postgres.port,
            "6379": redis.port,
            "8080": port,
            "/data": folder / "data",
        }

    def start(self, name):
        arguments = self._arguments(name, self._services[name]["command"])
        process = subprocess.Popen(**arguments, start_new_session=True)
        self._cleanup.callback(_kill, process)
        return process

    def run(self, name, *command):
        return subprocess.run(**self._arguments(name, command), capture_output=True, text=True)

    def is_healthy(self, name):
        kind, *command = self._services[name]["healthcheck"]["test"]
        assert kind == "CMD"
        return self.run(name, *command).returncode == 0

    def _arguments(self, name, command):
        variables = {
            k: self._swap(v) for k, v in self._services[name].get("environment", {}).items()
        }
        path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        return {"args": [*map(self._swap, command)], "env": variables | path, "cwd": self._folder}

    def _swap(self, text):
        pattern = "|".join(map(re.escape, self._swaps))
        return re.sub(pattern, lambda found: str(self._swaps[found[0]]), text)


def _kill(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


@pytest.fixture
def team(compose, tmp_path, fake_openai):
    result = compose(
        POSTGRES_PASSWORD=PASSWORD,
        WEB_PROCESSES=2,
        OPENAI_BASE_URL=f"{fake_openai.url}/v1",
        OPENAI_API_KEY="server-key",
        ADR_WEB_ARCHIVE="local",
    )
    with ExitStack() as cleanup:
        yield PlainProcesses(json.loads(result.stdout)["services"], tmp_path, cleanup)


@pytest.mark.slow
def test_its_commands_pay_an_episode_run_a_job_and_stop_in_good_order(team, tmp_path):
    health = {name: team.is_healthy(name) for name in ("postgres", "redis", "web", "worker")}
    assert health == {"postgres": True, "redis": True, "web": False, "worker": False}
    web, worker = team.start("web"), team.start("worker")
    wait_until(lambda: team.is_healthy("web") and team.is_healthy("worker"), 120)
    assert len(psutil.Process(web.pid).children()) >= 2

    write_jsonl(tmp_path / "tasks.jsonl", [task_record()])
    team.run("web", "adr", "import_tasks", "tasks.jsonl", "--include").check_returncode()
    team.run("web", "adr", "build_dataset").check_returncode()
    token = team.run("web", "adr", "create_token", "lead", "--role", "admin").stdout.strip()
    # A new connection for each call, so that either process may get it.
    headers = {"X-API-Key": token, "Connection": "close"}
    with httpx.Client(base_url=f"{team.url}/api/v1", headers=headers, timeout=60) as api:
        session = api.post("sessions", json={"task_id": "bridge"}).json()["id"]
        paid = api.post(f"sessions/{session}/answer", json={"answer": RUBRIC[0]["criterion"]})
        assert paid.json()["reward"] == 0.5

        transcript = json.dumps({"task_id": "bridge", "answer": "In 1931.", "reward": 1})
        job = api.post("run-imports", files={"file": ("old.jsonl", transcript)}).json()["id"]
        wait_until(lambda: api.get(f"jobs/{job}").json()["finished_at"])
        assert api.get(f"jobs/{job}").json()["state"] == "done"
    doctor = team.run("web", "adr", "doctor")
    assert doctor.returncode == 0, doctor.stdout

    worker.terminate()
    web.terminate()
    assert (worker.wait(), web.wait()) == (0, 0)
    assert not team.is_healthy("worker")


def test_all_that_the_app_downloads_is_kept_in_the_shared_volume():
    places = dict(re.findall(r"(\w+)=(/\S+)", (PROJECT / "Dockerfile").read_text()))
    for name in ("ADR_DATA_DIR", "ARE_GAIA2_CACHE", "HF_HOME"):
        assert Path(places[name]).is_relative_to("/data")
