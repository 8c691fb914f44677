import sys
from argparse import ArgumentParser
from typing import Any

from adr_site.accounts.links import create_sign_in_link, site_url
from adr_site.accounts.roles import Role
from adr_site.accounts.users import create_user
from adr_site.commands import AdrCommand


class Command(AdrCommand):
    help = "Add an account, and print a one-time link with which its owner sets a password."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--role", required=True, choices=Role.values)
        parser.add_argument(
            "--password-stdin",
            action="store_true",
            help="read a password from standard input instead of printing a link",
        )

    def run(self, **options: Any) -> None:
        password = sys.stdin.readline().rstrip("\r\n") if options["password_stdin"] else None
        user = create_user(options["name"], options["role"], password)
        self.stdout.write(f"Created {user}, with the {user.role} role.")
        if password is None:
            self.stdout.write(f"One-time sign-in link: {create_sign_in_link(user, site_url())}")
