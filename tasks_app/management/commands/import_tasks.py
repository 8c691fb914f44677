from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from adr_site.commands import AdrCommand, progress_bar
from adr_site.files.options import add_reading_arguments, reading_options
from adr_site.text import count_of, storable
from tasks_app.content import TASK_TYPES
from tasks_app.importing import Outcome, import_tasks
from tasks_app.task_rows import DEFAULT_TASK_TYPE


class Command(AdrCommand):
    help = (
        "Read tasks from a parquet, JSONL, JSON, CSV or TSV file. "
        "A bad row stops the import, and nothing changes."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument(
            "--include", action="store_true", help="vouch for the tasks, so that they skip review"
        )
        parser.add_argument(
            "--task-type",
            choices=TASK_TYPES,
            default=DEFAULT_TASK_TYPE,
            help="the type of new tasks that have none (default: %(default)s)",
        )
        parser.add_argument("--id-prefix", default="", metavar="TEXT", help="put before every id")
        add_reading_arguments(parser)

    def run(self, **options: Any) -> None:
        notes: list[str] = []
        with progress_bar("Importing tasks") as progress:
            outcomes = import_tasks(
                options["file"],
                include=options["include"],
                progress=progress,
                options=reading_options(options, notes.append),
                task_type=options["task_type"],
                id_prefix=storable(options["id_prefix"]),
            )
        parts = ", ".join(f"{outcomes[kind]:,} {kind}" for kind in Outcome if outcomes[kind])
        self.stdout.write(f"Read {count_of(outcomes.total(), 'task')}: {parts}.")
        for note in dict.fromkeys(notes):
            self.stdout.write(storable(note))
