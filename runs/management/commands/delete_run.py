from argparse import ArgumentParser
from typing import Any

from adr_site.commands import AdrCommand
from adr_site.text import count_of
from runs.deleting import delete_run
from runs.naming import get_run


class Command(AdrCommand):
    help = "Take a run out of every list, mean, audit and export. `adr restore_run` brings it back."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("run", help="the run's name")

    def run(self, **options: Any) -> None:
        run = get_run(options["run"])
        delete_run(run)
        self.stdout.write(
            f"Deleted the run {run.name!r}, with {count_of(run.episodes.count(), 'episode')}. "
            "Its name is free, and `adr restore_run` brings it back."
        )
