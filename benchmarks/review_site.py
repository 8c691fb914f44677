"""A throwaway installation that is halfway through reviewing its tasks."""

import json
import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import psycopg

from tasks_app.content import Content, Criterion

# How many of the waiting tasks are of full size. The others are short, to be quick to store.
_FULL_SIZE = 100


@dataclass(frozen=True)
class Site:
    url: str
    token: str
    sign_in_path: str


@contextmanager
def half_reviewed_site(size: int) -> Iterator[Site]:
    """On SQLite, or with DATABASE_URL set, in a new database on that server."""
    with ExitStack() as cleanup:
        folder = cleanup.enter_context(tempfile.TemporaryDirectory())
        variables = os.environ | {"ADR_DATA_DIR": folder, "ADR_REVIEWS_PER_TASK": "1"}
        if "DATABASE_URL" in os.environ:
            variables["DATABASE_URL"] = cleanup.enter_context(_new_database())
        fill = [sys.executable, "-m", __spec__.name, str(size)]
        token, sign_in_path = json.loads(subprocess.check_output(fill, env=variables))

        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        serve = [str(Path(sys.executable).with_name("adr")), "serve", "--port", str(port)]
        server = subprocess.Popen(
            serve, env=variables, stdout=subprocess.DEVNULL, start_new_session=True
        )
        cleanup.callback(server.wait)
        cleanup.callback(os.killpg, server.pid, signal.SIGKILL)
        while server.poll() is None and not _is_listening(port):
            time.sleep(0.1)
        yield Site(f"http://127.0.0.1:{port}", token, sign_in_path)


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def _new_database() -> Iterator[str]:
    address, name = urlsplit(os.environ["DATABASE_URL"]), f"adr_benchmark_{uuid.uuid4().hex}"
    on_server = f"{address.scheme}://{address.netloc}/{{}}?{address.query}".format
    with psycopg.connect(on_server("postgres"), autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        try:
            yield on_server(name)
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


def _contents(size: int) -> Iterator[tuple[str, Content]]:
    """One task in nine is research: at full size, 77 criteria and a report of about 25 kB."""
    chance = random.Random(0)
    words = [
        "".join(chance.choices("aeioubdgklmnprst", k=chance.randint(3, 9))) for _ in range(3000)
    ]

    def sentence() -> str:
        return " ".join(chance.choices(words, k=16)).capitalize() + "."

    for number in range(size):
        position = number - size // 2
        is_research = position % 9 == 0
        criteria, paragraphs = (77, 45) if is_research else (10, 5)
        if not 0 <= position < _FULL_SIZE:
            criteria, paragraphs = 3, 0
        rubric = tuple(Criterion(sentence(), chance.randint(1, 9)) for _ in range(criteria))
        report = "\n\n".join(" ".join(sentence() for _ in range(5)) for _ in range(paragraphs))
        task_type = "research" if is_research else "search"
        yield f"task-{number}", Content(task_type, sentence(), rubric, report)


def _fill(size: int) -> None:
    import django

    os.environ["DJANGO_SETTINGS_MODULE"] = "adr_site.settings"
    django.setup()
    from django.db import connection
    from django.utils import timezone

    from adr_site.accounts.links import create_sign_in_link
    from adr_site.accounts.tokens import create_token
    from adr_site.accounts.users import get_or_create_user
    from adr_site.database import prepare_database
    from review.models import Lease, Review, Round
    from tasks_app import changes
    from tasks_app.models import Import, Status

    prepare_database()
    user, now = get_or_create_user("test-reviewer-1", "reviewer"), timezone.now()
    tasks = changes.create_tasks(list(_contents(size)), Import.objects.create(name="generated"))
    done = tasks[: size // 2]
    statuses = {task: Status.INCLUDED if task.pk % 5 else Status.EXCLUDED for task in done}
    decisions = (changes.Decision(task, task.latest, statuses[task], "Too easy") for task in done)
    changes.decide(decisions, by=user)
    # The rows that reviewing those tasks would have left.
    settled = {"last_change": 0, "was_vouched": False, "review_count": 1, "settled_at": now}
    rounds = Round.objects.bulk_create(Round(task=t, version=t.latest, **settled) for t in done)
    Review.objects.bulk_create(Review(round=r, reviewer=user, decision="include") for r in rounds)
    Lease.objects.bulk_create(
        Lease(task=task, version=task.latest, reviewer=user, held_until=now) for task in done
    )
    if connection.vendor == "postgresql":
        connection.cursor().execute("VACUUM ANALYZE")  # As autovacuum soon would.
    print(json.dumps([create_token(user), create_sign_in_link(user, "")]))


if __name__ == "__main__":
    _fill(int(sys.argv[1]))
