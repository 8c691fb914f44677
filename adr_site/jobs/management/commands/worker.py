from argparse import SUPPRESS, ArgumentParser
from typing import Any

from django.conf import settings
from django.db import connection

from adr_site.commands import AdrCommand
from adr_site.errors import InputError, UnavailableError
from adr_site.jobs.worker import exit_when_stdin_closes, run_worker


class Command(AdrCommand):
    help = "Run the jobs that pages start. With REDIS_URL set, `adr serve` leaves them to this."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--concurrency", type=int, default=4, help="how many jobs at once")
        parser.add_argument("--attached", action="store_true", help=SUPPRESS)

    def handle(self, *args: Any, **options: Any) -> None:
        if options["attached"]:
            exit_when_stdin_closes()
        super().handle(*args, **options)

    def run(self, **options: Any) -> None:
        if not 1 <= options["concurrency"] <= 6:
            # Each job holds two of the database connections that a process may open.
            raise InputError("--concurrency must be from 1 to 6. Run more workers for more.")
        if not options["attached"]:
            queue = "Redis" if settings.REDIS_URL else settings.ADR_QUEUE_DIR
            self.stdout.write(f"Waiting for jobs from {queue} (Ctrl+C stops it)")
            self.stdout.flush()
        connection.close()
        run_worker(options["concurrency"])
        raise UnavailableError("The worker has stopped. Its log above has the cause.")
