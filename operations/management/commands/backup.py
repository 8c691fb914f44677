from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from adr_site.commands import AdrCommand, progress_bar
from adr_site.db.installation import this_database
from operations.backups.writing import write_backup


class Command(AdrCommand):
    help = "Write the whole installation to one zip file. The server may keep running."
    prepares_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--out", type=Path, required=True, metavar="FILE")

    def run(self, **options: Any) -> None:
        with progress_bar("Backing up") as progress:
            manifest = write_backup(options["out"], progress)
        self.stdout.write(f"Wrote {manifest.contents} from {this_database()} to {options['out']}.")
        self.stdout.write("It is not encrypted. Keep it readable by you alone.")
