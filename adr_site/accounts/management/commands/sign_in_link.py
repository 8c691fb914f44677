from argparse import ArgumentParser
from typing import Any

from adr_site.accounts.links import create_sign_in_link, site_url
from adr_site.accounts.users import get_user
from adr_site.commands import AdrCommand


class Command(AdrCommand):
    help = "Print a one-time sign-in link, for someone who has no password or has lost it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")

    def run(self, **options: Any) -> None:
        self.stdout.write(create_sign_in_link(get_user(options["name"]), site_url()))
