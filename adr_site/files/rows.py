from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from adr_site.errors import InputError


@dataclass(frozen=True)
class Row:
    # Where a person finds the row: "line 3" or "row 3".
    place: str
    values: dict[str, Any]
    # What the file calls each of the values.
    headers: dict[str, str] = field(default_factory=dict)


@contextmanager
def blamed_on(path: Path, place: str) -> Iterator[None]:
    """Put the file and the row in front of any complaint about the row."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path.name}, {place}: {error}") from error


@contextmanager
def reading_from(path: Path) -> Iterator[None]:
    """Says which file the system refused, and why."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
