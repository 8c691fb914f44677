import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.management import get_commands

from adr_site.apps import our_apps
from adr_site.cli import COMMANDS_BY_JOB


def test_the_help_lists_exactly_our_commands():
    apps = {app.name for app in our_apps()}
    ours = {name for name, app in get_commands().items() if app in apps}
    assert {name for commands in COMMANDS_BY_JOB.values() for name in commands} == ours


def test_the_help_touches_no_data_folder(installation):
    assert "import_tasks" in installation.run("--help").stdout
    assert not installation.variables["ADR_DATA_DIR"].exists()


def test_commands_that_start_together_share_one_new_data_folder(installation):
    def token(number):
        return installation.run("create_token", f"test-agent-{number}", "--role", "agent").stdout

    with ThreadPoolExecutor() as pool:
        assert len(set(pool.map(token, range(3)))) == 3
    assert len(installation.run("list_tokens").stdout.splitlines()) == 3


@pytest.mark.parametrize(
    ("arguments", "variables", "cause"),
    [
        (["import_tasks", "missing.jsonl"], {}, "missing.jsonl"),
        (["build_dataset"], {"ADR_WEB_ARCHIVE": "live"}, "ADR_WEB_ARCHIVE must be"),
        (["list_tokens"], {"DATABASE_URL": "postgresql://u:hunter2@127.0.0.1:9/x"}, "DATABASE_URL"),
    ],
)
def test_bad_input_gets_one_line_on_stderr(installation, arguments, variables, cause):
    result = installation.run(*arguments, check=False, **variables)
    [line] = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (1, "")
    assert cause in line
    assert "hunter2" not in line


def test_a_busy_port_is_named(installation):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        result = installation.run("serve", "--port", busy.getsockname()[1], check=False)
    assert result.returncode == 1
    assert "Cannot listen" in result.stderr
