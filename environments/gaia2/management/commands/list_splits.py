from typing import Any

from adr_site.commands import AdrCommand
from environments.gaia2.splits import all_splits, served


class Command(AdrCommand):
    help = "List the splits of gaia2, with the settings that are not the defaults."

    def run(self, **options: Any) -> None:
        for split in all_splits():
            self.stdout.write(str(served(split)))
