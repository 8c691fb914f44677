from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from adr_site.commands import AdrCommand, progress_bar
from adr_site.text import count_of
from runs.export import export_episodes
from runs.naming import get_run


class Command(AdrCommand):
    help = "Write episodes, with their steps and verdicts, as .jsonl or .parquet."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--out", type=Path, required=True, metavar="FILE")
        parser.add_argument("--run", metavar="NAME", help="only this run")

    def run(self, **options: Any) -> None:
        run = None if options["run"] is None else get_run(options["run"])
        with progress_bar("Writing episodes") as progress:
            count = export_episodes(options["out"], run, progress)
        self.stdout.write(f"Wrote {count_of(count, 'episode')} to {options['out']}.")
