from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from adr_site.commands import AdrCommand
from adr_site.text import count_of
from tasks_app.releases import build_dataset


class Command(AdrCommand):
    help = "Cut a release of the included tasks, serve it, and write it as a parquet file."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--out", type=Path, default=Path("anotherdeepresearch.parquet"), metavar="FILE"
        )
        parser.add_argument(
            "--pin-cutoffs",
            action="store_true",
            help="show agents the web as of the day each task was asked, not the day they play",
        )

    def run(self, **options: Any) -> None:
        release = build_dataset(options["out"], pin_cutoffs=options["pin_cutoffs"])
        self.stdout.write(
            f"Serving {release}, with {count_of(release.size, 'task')}. Wrote {options['out']}."
        )
