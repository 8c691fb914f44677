"""The `adr` command. It imports Django late, so that help answers at once."""

import argparse
import os
import sys

from adr_site import __version__
from adr_site.command_list import help_text
from adr_site.errors import AppError

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8080


def main() -> None:
    arguments = sys.argv[1:]
    if arguments in ([], ["--help"], ["-h"], ["help"]):
        print(help_text())
        return
    if arguments in (["--version"], ["version"]):
        print(__version__)
        return
    if arguments[0] == "serve":
        _export_serve_flags(arguments[1:])
    # Django's own commands cannot ask for a data folder, and these two need one.
    needs_folder = arguments[0] in ("migrate", "makemigrations") and "--help" not in arguments
    os.environ["_ADR_MAKE_NOTHING"] = "" if needs_folder else "1"
    os.environ["DJANGO_SETTINGS_MODULE"] = "adr_site.settings"

    from django.core.management import execute_from_command_line

    try:
        execute_from_command_line(["adr", *arguments])
    except AppError as error:
        sys.exit(f"Error: {error}")
    except BrokenPipeError:
        # The reader, such as `head`, has left. Python would complain again as it flushes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except KeyboardInterrupt:
        sys.exit(130)


def add_serve_flags(parser: argparse.ArgumentParser) -> None:
    """Declare the flags of `serve` that the settings depend on."""
    parser.add_argument("--host", default=DEFAULT_HOST, help="address to listen on")
    parser.add_argument(
        "--demo", action="store_true", help="serve sample data, with no keys and no network"
    )
    parser.add_argument(
        "--open",
        action="store_true",
        help="let agents play without a token, on the keys that they bring",
    )


def _export_serve_flags(arguments: list[str]) -> None:
    """Settings load before a command runs, and again in each worker: the environment has both."""
    parser = argparse.ArgumentParser(prog="adr serve", add_help=False)
    add_serve_flags(parser)
    flags, _ = parser.parse_known_args(arguments)
    os.environ["_ADR_HOST"] = flags.host
    os.environ["_ADR_DEMO"] = "1" if flags.demo else ""
    os.environ["_ADR_OPEN"] = "1" if flags.open else ""
