"""Files for users. Each appears whole or not at all."""

import json
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any

from adr_site.errors import InputError

Record = dict[str, Any]

_ROWS_A_BATCH = 500


def check_extension(path: Path, extensions: Iterable[str]) -> str:
    extension = path.suffix.lower()
    if extension not in extensions:
        raise InputError(f"Cannot write {path.name}: its name must end in {', '.join(extensions)}.")
    return extension


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Write beside `path`, and take its place only if the block succeeds."""
    draft = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        if path.is_dir():
            raise InputError(f"Cannot write {path}: it is a folder.")
        file = draft.open("xb")
        try:
            with file:
                yield file
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


def write_jsonl(file: IO[bytes], records: Iterable[Record]) -> int:
    count = 0
    for record in records:
        line = json.dumps(record, ensure_ascii=False, allow_nan=False)
        # Valid inside JSON text, but some readers take these for the end of a line.
        for separator in "\x85\u2028\u2029":
            line = line.replace(separator, f"\\u{ord(separator):04x}")
        file.write(f"{line}\n".encode())
        count += 1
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
