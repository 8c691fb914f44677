"""Files for users. Each appears whole or not at all."""

import csv
import io
import json
import os
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any

from adr_site.errors import InputError
from adr_site.files.tables import as_text_cell

Record = dict[str, Any]

_ROWS_A_BATCH = 500


def check_extension(path: Path, extensions: Iterable[str]) -> str:
    extension = path.suffix.lower()
    if extension not in extensions:
        raise InputError(f"Cannot write {path.name}: its name must end in {', '.join(extensions)}.")
    return extension


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[IO[bytes]]:
    """Write beside `path`, and take its place only if the block succeeds."""
    draft = path.parent / f".{secrets.token_hex(8)}.part"
    try:
        if path.is_dir():
            raise InputError(f"Cannot write {path}: it is a folder.")
        file = os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb")
        try:
            with file:
                yield file
                # Some file systems say only now that they are full.
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


def write_jsonl(file: IO[bytes], records: Iterable[Record]) -> int:
    count = 0
    for record in records:
        file.write(f"{_json_line(record)}\n".encode())
        count += 1
    return count


def write_json(file: IO[bytes], records: Iterable[Record]) -> int:
    count = 0
    file.write(b"[")
    for record in records:
        file.write(f"{',' if count else ''}\n{_json_line(record)}".encode())
        count += 1
    file.write(b"\n]\n")
    return count


def write_table(
    file: IO[bytes], records: Iterable[Record], columns: Sequence[str], delimiter: str = ","
) -> int:
    """Lists and objects become JSON text, and no cell can run as a formula."""
    count = 0
    # Without the byte-order mark, Excel would not take the file for UTF-8.
    text = io.TextIOWrapper(file, "utf-8-sig", newline="")
    text.write(delimiter.join(columns) + "\n")
    rows = csv.writer(text, delimiter=delimiter, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    for record in records:
        rows.writerow(_cell(record.get(column)) for column in columns)
        count += 1
    text.detach()
    return count


def write_parquet(file: IO[bytes], records: Iterable[Record], schema: Any) -> int:
    import pyarrow
    from pyarrow import parquet

    count = 0
    remaining = iter(records)
    with parquet.ParquetWriter(file, schema) as writer:
        while batch := list(islice(remaining, _ROWS_A_BATCH)):
            writer.write_table(pyarrow.Table.from_pylist(batch, schema))
            count += len(batch)
    return count


def _json_line(value: Any) -> str:
    line = json.dumps(value, ensure_ascii=False, allow_nan=False)
    # Valid inside JSON text, but some readers take these for the end of a line.
    for separator in "\x85\u2028\u2029":
        line = line.replace(separator, f"\\u{ord(separator):04x}")
    return line


def _cell(value: Any) -> Any:
    if isinstance(value, list | dict):
        return _json_line(value)
    return as_text_cell(value) if isinstance(value, str) else value
