"""A file is held to the limits of an episode played here."""

import tracemalloc
import zipfile

import pytest
from django.core.management import CommandError

from runs.imports.readers import inspect_logs
from runs.models import Run
from tests.support.tasks import command
from tests.support.transcripts import episode_record, eval_members, inspect_sample, write_zstd_zip


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"answer": "x" * 101}, "the answer has 101 characters, and the limit is 100"),
        ({"steps": [{"name": "web_search"}] * 4}, "it has more than 3 calls"),
        ({"steps": [{"type": "user", "text": "Go on."}] * 100}, "it has more than 62 messages"),
        ({"question": "?" * 2_000_000}, "the question has 2,000,000 characters"),
    ],
)
def test_a_row_past_a_limit_is_a_bad_row(task, import_records, settings, fields, complaint):
    settings.ADR_MAX_ANSWER_LENGTH, settings.ADR_MAX_STEPS = 100, 3
    with pytest.raises(CommandError, match=f"line 2: {complaint}"):
        import_records(episode_record(answer="x" * 100), episode_record(**fields))
    assert not Run.objects.exists()


def test_a_log_that_unpacks_to_a_thousand_times_its_size_is_refused_unread(db, tmp_path):
    with zipfile.ZipFile(tmp_path / "log.eval", "w", zipfile.ZIP_DEFLATED) as log:
        log.writestr(*eval_members([])[0])
        log.writestr("samples/a_epoch_1.json", b" " * 51_000_000)
    tracemalloc.start()
    try:
        with pytest.raises(CommandError, match="it unpacks to 51,000,"):
            command("import_run", tmp_path / "log.eval", "--name=r")
        assert tracemalloc.get_traced_memory()[1] < 25_000_000
    finally:
        tracemalloc.stop()


def test_a_sample_that_is_too_large_is_named(db, tmp_path, monkeypatch):
    monkeypatch.setattr(inspect_logs, "MAX_SAMPLE_BYTES", 500)
    path = write_zstd_zip(tmp_path / "log.eval", eval_members([inspect_sample()]))
    with pytest.raises(CommandError, match=r"bridge_epoch_1\.json: it unpacks to more than 500"):
        command("import_run", path, "--name=r")


def test_a_file_cannot_make_runs_without_end(import_records):
    with pytest.raises(CommandError, match="names 101 models"):
        import_records(*(episode_record(model=number) for number in range(101)))
