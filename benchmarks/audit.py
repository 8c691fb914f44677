"""The audit's pages over 100,000 graded episodes: python -m benchmarks.audit [EPISODES].

On SQLite, or with DATABASE_URL set, in a new database on that server.
"""

import os
import random
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from statistics import median

TASKS, CRITERIA, RUNS = 410, 12, 10
# For a page that has been opened before, however long ago.
MOST_SECONDS = 1.0
_AT_ONCE = 2000
_REASON = "The answer gives this figure in its second paragraph, and cites a source for it. " * 2


def _make_tasks() -> None:
    from runs.models import Run
    from tasks_app import changes
    from tasks_app.content import Content, Criterion
    from tasks_app.models import Import

    def content(task: int) -> Content:
        wordings = (f"States finding {n} of study {task}, with its year" for n in range(CRITERIA))
        rubric = tuple(Criterion(text, 3 if n else -4) for n, text in enumerate(wordings))
        return Content("search", f"What did study {uuid.UUID(int=task)} find?", rubric)

    contents = [(f"task-{task}", content(task)) for task in range(TASKS)]
    changes.create_tasks(contents, Import.objects.create(name="generated"))
    Run.objects.bulk_create(Run(name=f"run-{number}") for number in range(RUNS))


def _add_episodes(count: int, chance: random.Random) -> None:
    """One in fifty has a correction. A task's first criteria are never met, and its last always."""
    from django.db import connection, transaction

    from grading.models import Answer, Correction, Grade
    from runs.episodes import new_episode
    from runs.models import Episode, Run
    from tasks_app.models import Version

    versions, runs = list(Version.objects.all()), list(Run.objects.all())
    insert = (
        "INSERT INTO grading_verdict (grade_id, criterion_id, wording, points, met, reasoning, "
        "quote, input_tokens, cached_tokens, output_tokens) VALUES (%s,%s,%s,%s,%s,%s,'',0,0,0)"
    )
    for done in range(0, count, _AT_ONCE):
        with transaction.atomic(), connection.cursor() as cursor:
            size = min(_AT_ONCE, count - done)
            answers = Answer.objects.bulk_create(Answer(text="An answer.") for _ in range(size))
            grades = Grade.objects.bulk_create(
                Grade(answer=a, version=chance.choice(versions), judge="judge", reward=0.5)
                for a in answers
            )
            verdicts = [
                (grade.pk, one.id, one.wording, one.points, chance.uniform(1, 10) < n, _REASON)
                for grade in grades
                for n, one in enumerate(grade.version.rubric)
            ]
            cursor.executemany(insert, verdicts)
            episodes = [new_episode(chance.choice(runs), grade.version) for grade in grades]
            for episode, grade in zip(episodes, grades, strict=True):
                episode.answer, episode.grade, episode.judge = grade.answer, grade, grade.judge
                episode.status, episode.reward = "graded", chance.random()
            Episode.objects.bulk_create(episodes)
            Correction.objects.bulk_create(
                Correction(answer=grade.answer, wording=grade.version.rubric[1].wording, met=True)
                for grade in grades[::50]
            )


def _timed(name: str, action: Callable[[], object], times: int = 1) -> float:
    wall, processor = [], []
    for _ in range(times):
        start, start_processor = time.perf_counter(), time.process_time()
        action()
        wall.append(time.perf_counter() - start)
        processor.append(time.process_time() - start_processor)
    print(f"{name:48}{median(wall):6.2f} s{median(processor):8.2f} s in this process")
    return median(wall)


def _measure(count: int) -> bool:
    from django.db import connection
    from django.test import Client

    from adr_site.accounts.users import get_or_create_user
    from runs.audit.labels.sampling import draw_sample
    from runs.audit.scope import Scope

    chance = random.Random(0)
    _make_tasks()
    _add_episodes(count, chance)
    if connection.vendor == "postgresql":
        connection.cursor().execute("VACUUM ANALYZE")  # As autovacuum soon would.
    client = Client(headers={"Host": "localhost"})
    client.force_login(get_or_create_user("test-researcher", "researcher"))

    def page(path: str) -> Callable[[], None]:
        def get() -> None:
            if (status := client.get(path).status_code) != 200:
                raise RuntimeError(f"{path} answered {status}.")

        return get

    page("/audit/labels/")()
    print(f"{count:,} episodes, {count * CRITERIA:,} verdicts, on {connection.vendor}")
    _timed("all runs, the first time or after a regrade", page("/audit/"))
    _timed("one run of ten, the first time", page("/audit/?run=1"))
    again = [
        _timed("all runs, again", page("/audit/?kind=never_met"), 5),
        _timed("one run of ten, again", page("/audit/?run=1&kind=never_met"), 5),
    ]
    _add_episodes(_AT_ONCE, chance)
    again.append(_timed(f"all runs, after {_AT_ONCE:,} more episodes", page("/audit/")))
    _timed("draw a sample of 100", lambda: draw_sample("sample", Scope(), by=None))
    again.append(_timed("an item to label", page("/audit/labels/1/items/1/"), 5))
    again.append(_timed("the sample's page", page("/audit/labels/1/"), 5))
    return max(again) <= MOST_SECONDS


def main() -> int:
    import django
    from django.db import connection

    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(ADR_DATA_DIR=folder, DJANGO_SETTINGS_MODULE="adr_site.settings")
        django.setup()
        name = f"adr_benchmark_{uuid.uuid4().hex}"
        on_disk = connection.vendor == "sqlite"
        connection.settings_dict["TEST"]["NAME"] = f"{folder}/{name}" if on_disk else name
        connection.creation.create_test_db(verbosity=0, serialize=False)
        try:
            is_met = _measure(int(sys.argv[1]) if sys.argv[1:] else 100_000)
        finally:
            connection.creation.destroy_test_db(verbosity=0)
    if not is_met:
        print(f"MISSED: a page that had been opened before took over {MOST_SECONDS} s")
    return not is_met


if __name__ == "__main__":
    sys.exit(main())
