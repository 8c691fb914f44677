"""What a person can say about a file where the file itself leaves it open."""

from argparse import ArgumentParser
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from adr_site.errors import InputError, option


def _say_nothing(message: str) -> None:
    pass


@dataclass(frozen=True)
class ReadOptions:
    # From our name for a column to the file's. An empty name ignores the column.
    columns: Mapping[str, str] = field(default_factory=dict)
    date_order: str = ""
    encoding: str = ""
    delimiter: str = ""
    # Told of whatever was assumed or left out.
    note: Callable[[str], None] = _say_nothing


def add_reading_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("where the file is ambiguous")
    group.add_argument(
        "--column",
        action="append",
        metavar="NAME=HEADER",
        help="read NAME from the file's column HEADER (a.b if nested, nothing to ignore it); "
        "may be repeated",
    )
    group.add_argument(
        "--date-order",
        choices=("dmy", "mdy"),
        help="whether 01/02/2024 starts with the day or the month",
    )
    group.add_argument("--encoding", help="such as cp1251 (default: UTF-8, UTF-16 or Windows-1252)")
    group.add_argument("--delimiter", help="the character between cells, or 'tab'")


def reading_options(
    flags: Mapping[str, Any], note: Callable[[str], None] = _say_nothing
) -> ReadOptions:
    columns = {}
    for pair in flags["column"] or ():
        name, equals, header = pair.partition("=")
        if not equals:
            raise InputError(f"Give NAME=HEADER to {option('column')}, not {pair!r}.")
        columns[name.strip().lower()] = header.strip()
    delimiter = "\t" if flags["delimiter"] in ("tab", r"\t") else flags["delimiter"] or ""
    if len(delimiter) > 1 or delimiter in ('"', "\n", "\r"):
        raise InputError(
            f"Give one character such as ';' to {option('delimiter')}, not {delimiter!r}."
        )
    return ReadOptions(columns, flags["date_order"] or "", flags["encoding"] or "", delimiter, note)
