"""How importing, flagging and releasing scale, and how long they keep other writers waiting.

It runs the real commands on SQLite, where one writer locks out all others.
"""

import json
import os
import random
import resource
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

SIZES = (4_100, 41_000)
MOST_RATIO = 12


def _write_tasks(path: Path, size: int) -> None:
    """Half the questions come from one template, which is hard on finding near-duplicates."""
    chance = random.Random(0)
    words = ["".join(chance.choices("aeioubdgklmnprst", k=7)) for _ in range(5000)]

    def text(length: int) -> str:
        return " ".join(chance.choices(words, k=length))

    with path.open("w") as file:
        for number in range(size):
            template = f"Which firm built bridge {number}, and what is the latest toll on it?"
            record = {
                "question": template if number % 2 else f"{text(20)}?",
                "rubric": [{"criterion": text(12), "points": 1} for _ in range(8)],
                "reference_answer": text(200),
            }
            print(json.dumps(record), file=file)


def _run(folder: Path, *arguments: str) -> tuple[float, float]:
    """The command's CPU seconds, and the longest that another writer had to wait."""
    variables = {name: value for name, value in os.environ.items() if name != "DATABASE_URL"}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = subprocess.Popen(
        [Path(sys.executable).with_name("adr"), *arguments],
        env=variables | {"ADR_DATA_DIR": str(folder)},
        cwd=folder,
        stdout=subprocess.DEVNULL,
    )
    longest = 0.0
    while command.poll() is None:
        if arguments != ("migrate",):
            with closing(sqlite3.connect(folder / "adr.sqlite3", timeout=600)) as writer:
                start = time.perf_counter()
                writer.execute("BEGIN IMMEDIATE")
                longest = max(longest, time.perf_counter() - start)
        time.sleep(0.02)
    if command.returncode:
        sys.exit(f"adr {arguments[0]} failed.")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, longest


def main() -> None:
    steps = {
        "import": ("import_tasks", "tasks.jsonl", "--include"),
        "import again": ("import_tasks", "tasks.jsonl", "--include"),
        "build_dataset": ("build_dataset",),
    }
    seconds = {}
    for size in SIZES:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            _write_tasks(folder / "tasks.jsonl", size)
            _run(folder, "migrate")  # Creates the database.
            for step, arguments in steps.items():
                seconds[step, size], waited = _run(folder, *arguments)
                print(
                    f"{size:>7,} tasks, {step:14}{seconds[step, size]:6.1f} s of CPU; "
                    f"another writer waited at most {waited:.2f} s"
                )
    ratio = max(seconds[step, SIZES[1]] / seconds[step, SIZES[0]] for step in steps)
    print(f"Ten times the tasks took up to {ratio:.1f} times as long (at most {MOST_RATIO}).")
    sys.exit(ratio > MOST_RATIO)


if __name__ == "__main__":
    main()
