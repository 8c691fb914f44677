from argparse import ArgumentParser
from typing import Any

from adr_site.accounts.tokens import revoke_token
from adr_site.commands import AdrCommand


class Command(AdrCommand):
    help = "Revoke an API token. A running server refuses it from its next request."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("token", help="the token, or its start as list_tokens shows it")

    def run(self, **options: Any) -> None:
        token = revoke_token(options["token"])
        self.stdout.write(f"Revoked {token}, a token of {token.user}.")
