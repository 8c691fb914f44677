"""Matching a file's column names with ours."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from adr_site.errors import InputError, option
from adr_site.text import shorten

_NAMES_SHOWN = 12


@dataclass(frozen=True)
class Column:
    name: str
    # Case, spaces and punctuation never matter. "a.b" is the b inside a, and is tried last.
    aliases: tuple[str, ...] = ()
    required: bool = False


@lru_cache(maxsize=1000)
def plain_name(header: str) -> str:
    return re.sub(r"[\W_]", "", header.casefold()) or header.strip()


def listed(names: Iterable[str]) -> str:
    shown = [shorten(name, 40) for name in names if name.strip()]
    return ", ".join(shown[:_NAMES_SHOWN] + ["…"] * (len(shown) > _NAMES_SHOWN)) or "none"


def is_blank(value: Any) -> bool:
    # NaN, which is unequal to itself, is how pandas writes a missing value.
    return value is None or value != value or (isinstance(value, str) and not value.strip())


class ColumnFinder:
    """Picks our columns out of records, and remembers which headers it has met and used."""

    def __init__(self, columns: Sequence[Column], chosen: Mapping[str, str]) -> None:
        self.columns = columns
        self.seen: dict[str, None] = {}
        self.used: dict[str, set[str]] = {column.name: set() for column in columns}
        taken = {plain_name(header) for header in chosen.values()}
        self._choices = {column.name: _choices(column, chosen, taken) for column in columns}
        self._known = {
            plain_name(part)
            for choices in self._choices.values()
            for headers in choices
            for header in headers
            for part in (header, header.split(".")[0])
        }

    def known_among(self, headers: Iterable[str]) -> int:
        return len({plain_name(header) for header in headers if len(header) < 200} & self._known)

    def unused(self) -> list[str]:
        used = {
            part for found in self.used.values() for h in found for part in (h, h.split(".")[0])
        }
        return [header for header in self.seen if header not in used and header.strip()]

    def pick(self, record: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
        """The values under our names, without the missing ones, and the header of each."""
        self.seen.update(dict.fromkeys(record))
        index = _index(record)
        values, headers = {}, {}
        for column in self.columns:
            found = self._find(column.name, record, index)
            if found:
                headers[column.name], values[column.name] = found
            elif column.required:
                raise InputError(
                    f"{column.name} is missing."
                    if self.used[column.name]
                    else f"{column.name} is missing. The columns are: {listed(record)}. "
                    f"Name the one that holds it with {option('column', f'{column.name}=HEADER')}."
                )
        return values, headers

    def _find(
        self, name: str, record: Mapping[str, Any], index: dict[str, list[str]]
    ) -> tuple[str, Any] | None:
        for headers in self._choices[name]:
            found = [pair for header in headers for pair in _look_up(header, record, index)]
            self.used[name].update(header for header, _ in found)
            filled = [pair for pair in found if not is_blank(pair[1])]
            if rivals := [header for header, value in filled if value != filled[0][1]]:
                raise InputError(
                    f"both {filled[0][0]!r} and {rivals[0]!r} could be the {name}. "
                    f"Choose one with {option('column', f'{name}=HEADER')}."
                )
            if present := filled or [pair for pair in found if isinstance(pair[1], str)]:
                return present[0]
        return None


def _choices(column: Column, chosen: Mapping[str, str], taken: set[str]) -> list[list[str]]:
    """Headers to try, in groups. Within a group none is better than another."""
    if column.name in chosen:
        return [[chosen[column.name]]] if chosen[column.name] else []
    groups = (
        [column.name],
        [alias for alias in column.aliases if "." not in alias],
        [alias for alias in column.aliases if "." in alias],
    )
    return [[header for header in group if plain_name(header) not in taken] for group in groups]


def _index(record: Mapping[str, Any]) -> dict[str, list[str]]:
    index: dict[str, list[str]] = {}
    for header in record:
        index.setdefault(plain_name(header), []).append(header)
    return index


def _look_up(
    wanted: str, record: Mapping[str, Any], index: dict[str, list[str]]
) -> Iterator[tuple[str, Any]]:
    if wanted in record:
        yield wanted, record[wanted]
        return
    for header in index.get(plain_name(wanted), ()):
        yield header, record[header]
    outer, dot, rest = wanted.partition(".")
    for header in index.get(plain_name(outer), ()) if dot else ():
        if isinstance(inner := record[header], dict):
            for path, value in _look_up(rest, inner, _index(inner)):
                yield f"{header}.{path}", value
