from argparse import ArgumentParser
from typing import Any

from adr_site.commands import AdrCommand
from are_gaia2.install import ARE_VERSION, install
from environments.gaia2.engine import as_input_errors


class Command(AdrCommand):
    help = "Install Meta's ARE, which plays Gaia2 scenarios, in a virtual environment of its own."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--force", action="store_true", help="install it again")

    def run(self, **options: Any) -> None:
        with as_input_errors():
            folder = install(force=options["force"], progress=self._say)
        self._say(f"ARE {ARE_VERSION} is ready in {folder}.")
        self._say("Try it with `adr import_scenarios bundled --include`.")

    def _say(self, line: str) -> None:
        self.stdout.write(line)
        self.stdout.flush()
