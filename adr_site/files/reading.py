"""Users' tables, whatever their format, as numbered rows."""

import csv
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from adr_site.errors import InputError
from adr_site.text import storable_json


@dataclass(frozen=True)
class Row:
    # Where a person finds the row: "line 3" or "row 3".
    place: str
    values: dict[str, Any]


def read_rows(path: Path) -> Iterator[Row]:
    """The format follows the extension."""
    reader = _READERS.get(path.suffix.lower())
    if reader is None:
        raise InputError(f"Cannot read {path.name}: its name must end in {', '.join(_READERS)}.")
    try:
        for row in reader(path):
            yield Row(row.place, storable_json(row.values))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path.name} is not UTF-8 text.") from error


@contextmanager
def blamed_on(path: Path, place: str) -> Iterator[None]:
    """Put the file and the row in front of any complaint about the row."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path.name}, {place}: {error}") from error


def _read_jsonl(path: Path) -> Iterator[Row]:
    with path.open(encoding="utf-8-sig") as lines:
        for number, line in enumerate(lines, 1):
            if line.strip():
                with blamed_on(path, f"line {number}"):
                    values = _json_object(line)
                yield Row(f"line {number}", values)


def _json_object(line: str) -> dict[str, Any]:
    try:
        values = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid JSON ({getattr(error, 'msg', error)}).") from error
    if not isinstance(values, dict):
        raise InputError("each line must hold one JSON object.")
    return values


def _read_csv(path: Path) -> Iterator[Row]:
    csv.field_size_limit(sys.maxsize)
    with path.open(encoding="utf-8-sig", newline="") as lines:
        for number, values in enumerate(csv.DictReader(lines), 2):
            yield Row(f"row {number}", dict(values))


def _read_parquet(path: Path) -> Iterator[Row]:
    import pyarrow
    from pyarrow import parquet

    with path.open("rb") as file:
        try:
            batches = parquet.ParquetFile(file).iter_batches(batch_size=500)
            rows = (values for batch in batches for values in batch.to_pylist())
            for number, values in enumerate(rows, 1):
                yield Row(f"row {number}", values)
        except pyarrow.ArrowException as error:
            raise InputError(f"{path.name} is damaged, or is not a parquet file.") from error


_READERS: dict[str, Callable[[Path], Iterator[Row]]] = {
    ".jsonl": _read_jsonl,
    ".csv": _read_csv,
    ".parquet": _read_parquet,
}
