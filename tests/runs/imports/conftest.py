import pytest

from tests.support.tasks import command, make_task, write_jsonl


@pytest.fixture
def task(db):
    return make_task(included=True)


@pytest.fixture
def import_records(db, tmp_path):
    """Runs the command on these records, and returns what it printed."""

    def run(*records, name="baseline", flags=()):
        path = write_jsonl(tmp_path / "episodes.jsonl", records)
        return command("import_run", path, "--name", name, *flags)

    return run
