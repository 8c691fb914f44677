"""Bad rows, repeats, and imports that stop half way."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.core.management import CommandError
from django.db import connection
from django.utils import timezone

from adr_site.errors import ConflictError
from adr_site.jobs.kinds import Cancelled
from grading.models import Answer, Grade
from runs.imports.importing import import_run
from runs.imports.models import Staging
from runs.imports.staging import sweep_a_little
from runs.models import Body, Episode, Run
from tests.support.episodes import make_episode
from tests.support.tasks import command, make_task, write_jsonl
from tests.support.transcripts import episode_record, verdicts

GRADED = episode_record(verdicts=verdicts(True, True, False, False))


def stored_rows():
    return [model.objects.count() for model in (Run, Episode, Answer, Grade, Body, Staging)]


@pytest.fixture
def long_file(tmp_path):
    """It takes three transactions to store."""
    steps = [{"name": "web_fetch", "text": "A page. " * 200}]
    records = [GRADED | {"id": number, "steps": steps} for number in range(300)]
    return write_jsonl(tmp_path / "long.jsonl", records)


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ('{"task_id": "bridge", "answer": "cut sh', "not valid JSON"),
        ("[1, 2]", "each row must be a JSON object"),
        ({"answer": "Which task?"}, "task_id is missing"),
        ({"task_id": "bridge", "reward": 0.5}, "answer is missing"),
        (episode_record(answer=["text"]), "answer must be text"),
        (episode_record(reward="high"), "reward must be a number"),
        (episode_record(reward=61.8), "reward must be from 0 to 1"),
        (episode_record(verdicts=verdicts("perhaps")), "verdict 1: met must be true or false"),
        (episode_record(verdicts=verdicts(True) + verdicts(False)), "verdict 2: an earlier"),
        (episode_record(answer=None, verdicts=verdicts(True)), "it has verdicts, but no answer"),
        (episode_record(steps=[{"text": "What am I?"}]), "step 1: it needs a tool's name"),
        (episode_record(training_step=-1), "training_step must be a whole number"),
        (episode_record(id="first"), "an earlier row has this id"),
    ],
)
def test_a_bad_row_is_named_and_stops_the_import_unless_it_may_be_left_out(
    task, tmp_path, line, complaint
):
    rows = [episode_record(id="first"), line, GRADED]
    path = tmp_path / "run.jsonl"
    path.write_text("\n".join(row if isinstance(row, str) else json.dumps(row) for row in rows))

    with pytest.raises(CommandError, match=f"line 2: {complaint}"):
        command("import_run", path, "--name", "baseline")
    assert not any(stored_rows())

    output = command("import_run", path, "--name", "baseline", "--skip-bad-rows")
    assert f"Left out line 2: {complaint}" in output
    assert Episode.objects.count() == 2


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("run.jsonl", b"\n", "holds no episodes"),
        ("run.txt", b"{}", "its name must end in"),
        ("run.eval", b"{}", "is cut short, or is not one of Inspect's logs"),
        ("run.parquet", b"{}", "is damaged"),
        ("run.json", b'{"version": 2, "eval": {"model"', "not valid JSON"),
        ("run.json", b'{"version": 2, "eval": {}}', "holds no episodes"),
    ],
)
def test_a_file_that_cannot_be_read_makes_no_run(db, tmp_path, name, content, complaint):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(CommandError, match=complaint):
        command("import_run", tmp_path / name, "--name", "baseline")
    assert not any(stored_rows())


def test_a_file_that_has_grown_adds_only_its_new_rows(task, import_records):
    import_records(GRADED, GRADED, episode_record(id=0))
    output = import_records(GRADED, GRADED, episode_record(id=0), GRADED, flags=["--add"])
    assert "Imported 1 episode into the run 'baseline'. It already had 3." in output

    import_records(episode_record(id=0, answer="Another shard's first."), flags=["--add"])
    import_records(GRADED, name="other")
    assert {run.name: run.episodes.count() for run in Run.objects.all()} == {
        "baseline": 5,
        "other": 1,
    }


def test_importing_again_once_the_tasks_are_there_gives_the_episodes_their_rubric(import_records):
    assert "Import the tasks, and then this file again" in import_records(GRADED)
    assert Episode.objects.get().reward is None
    make_task()
    import_records(GRADED)
    assert (Episode.objects.get().reward, stored_rows()) == (0.8, [1, 1, 1, 1, 0, 0])


def test_a_played_run_is_not_doubled_by_its_export_and_takes_no_other_file(
    task, tmp_path, import_records
):
    played = make_episode(task, [True] * 4)
    make_episode(task, run="other")
    command("export_episodes", "--out", tmp_path / "all.jsonl")
    one_run = ("import_run", tmp_path / "all.jsonl", "--only-run", "baseline", "--name")

    assert "It already had 1." in command(*one_run, "baseline")
    command(*one_run, "copy")
    assert Episode.objects.get(run__name="copy").source_id == str(played.uid)
    assert "became one" in command("import_run", tmp_path / "all.jsonl", "--name", "both")
    with pytest.raises(CommandError, match="was played or uploaded here"):
        import_records(GRADED)
    assert played.run.episodes.count() == 1


def test_a_cancelled_import_leaves_nothing(task, long_file):
    def cancel_half_way(done, total):
        if done > 200:
            raise Cancelled

    with pytest.raises(Cancelled):
        import_run(long_file, "baseline", progress=cancel_half_way)
    assert not any(stored_rows())


def test_others_can_write_during_an_import_and_see_the_run_only_when_it_is_whole(
    transactional_db, long_file
):
    make_task()
    seen = []

    def write_and_look():
        Answer.objects.create(text="Written meanwhile.")
        seen.append(Run.objects.filter(name="baseline").exists())
        connection.close()

    with ThreadPoolExecutor(1) as other:
        import_run(
            long_file,
            "baseline",
            progress=lambda done, _: done and other.submit(write_and_look).result(),
        )
    assert seen == [False] * 3
    assert Run.objects.get().episodes.count() == 300


def test_an_import_that_goes_silent_is_swept_away_and_cannot_go_on(task, long_file):
    def be_swept(done, total):
        if done:
            assert not sweep_a_little()
            Staging.objects.update(touched_at=timezone.now() - timedelta(hours=1))
            assert sweep_a_little()
            assert not any(stored_rows())

    with pytest.raises(ConflictError, match="stood still for too long"):
        import_run(long_file, "baseline", progress=be_swept)


def test_two_imports_of_one_file_at_once_do_not_double_the_run(task, long_file):
    def overtake(done, total):
        if done == total:
            import_run(long_file, "baseline")

    with pytest.raises(ConflictError, match="has just changed the run"):
        import_run(long_file, "baseline", progress=overtake)
    assert stored_rows() == [1, 300, 300, 300, 1, 0]
