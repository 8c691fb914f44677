from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from adr_site.commands import AdrCommand, progress_bar
from adr_site.text import count_of
from tasks_app.importing import Outcome, import_tasks


class Command(AdrCommand):
    help = "Read tasks from a file. A bad row stops the import, and nothing changes."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument(
            "--include", action="store_true", help="vouch for the tasks, so that they skip review"
        )

    def run(self, **options: Any) -> None:
        with progress_bar("Importing tasks") as progress:
            outcomes = import_tasks(options["file"], include=options["include"], progress=progress)
        parts = ", ".join(f"{outcomes[kind]:,} {kind}" for kind in Outcome if outcomes[kind])
        self.stdout.write(f"Read {count_of(outcomes.total(), 'task')}: {parts}.")
