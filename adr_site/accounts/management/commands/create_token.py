from argparse import ArgumentParser
from typing import Any

from adr_site.accounts.roles import Role
from adr_site.accounts.tokens import create_token
from adr_site.accounts.users import get_or_create_user
from adr_site.commands import AdrCommand
from adr_site.database import one_at_a_time


class Command(AdrCommand):
    help = "Print a new API token, and nothing else. The account is created if it is missing."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", help="the account")
        parser.add_argument("--role", required=True, choices=Role.values)

    def run(self, **options: Any) -> None:
        with one_at_a_time("accounts"):
            token = create_token(get_or_create_user(options["name"], options["role"]))
        self.stdout.write(token)
