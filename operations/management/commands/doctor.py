from argparse import ArgumentParser
from typing import Any

from adr_site.commands import AdrCommand
from adr_site.errors import UnavailableError
from adr_site.text import count_of
from operations.doctor.checkup import check_everything
from operations.doctor.results import Level


class Command(AdrCommand):
    help = "Check the database, broker, workers, keys, judge and archive, and say how to fix each."
    prepares_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--no-calls",
            action="store_true",
            help="do not spend one verdict, one search and one fetch on trying them",
        )

    def run(self, **options: Any) -> None:
        failed = []
        for name, result in check_everything(may_call_out=not options["no_calls"]):
            self.stdout.write(f"{result.level:<9}{name:<13}{result.message}")
            if result.fix:
                self.stdout.write(f"{'':<22}{result.fix}")
            self.stdout.flush()
            if result.level == Level.PROBLEM:
                failed.append(name.lower())
        if failed:
            raise UnavailableError(
                f"Found {count_of(len(failed), 'problem')}: {', '.join(failed)}."
            )
