"""Opening text files in the encodings that Windows and spreadsheets save."""

import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from adr_site.errors import InputError, option
from adr_site.files.options import ReadOptions

_BLOCK = 1 << 20
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_NOT_TEXT = {
    b"PK\x03\x04": "a workbook or a zip. Save the sheet as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "a workbook. Save the sheet as CSV",
    b"\x1f\x8b": "compressed. Unpack it",
    b"PAR1\x15": "a parquet file. End its name in .parquet",
}


@contextmanager
def open_text(path: Path, options: ReadOptions) -> Iterator[IO[str]]:
    """Line ends are left as they are, and a byte-order mark is skipped."""
    encoding = options.encoding or _detect(path, options)
    try:
        file = path.open(encoding=encoding, newline="")
    except LookupError as error:
        raise InputError(f"There is no text encoding named {encoding!r}.") from error
    try:
        with file:
            if file.read(1) != "\ufeff":
                file.seek(0)
            yield file
    except UnicodeError as error:
        raise InputError(
            f"{path.name}, line {_first_bad_line(path, encoding) or 1}: this is not {encoding} "
            f"text. Save the file as UTF-8, or name its encoding with {option('encoding')}."
        ) from error


def _detect(path: Path, options: ReadOptions) -> str:
    with path.open("rb") as file:
        start = file.read(_BLOCK)
    for signature, advice in _NOT_TEXT.items():
        if start.startswith(signature):
            raise InputError(f"{path.name} is {advice}.")
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    if re.match(rb"(?:[^\0]\0){2}|(?:\0[^\0]){2}", start):
        return "utf-16-le" if start[0] else "utf-16-be"
    if _first_bad_line(path, "utf-8") is None or not _is_western(path):
        return "utf-8"
    options.note(
        f"Read {path.name} as Windows-1252. For another encoding, use {option('encoding')}."
    )
    return "cp1252"


def _is_western(path: Path) -> bool:
    """Any bytes can be read as Windows-1252, but real text in it has its accents far apart.

    Other alphabets come in long runs, and damaged UTF-8 still has many valid pairs.
    """
    outside_ascii = in_runs = valid_utf8 = 0
    for block in _blocks(path):
        outside_ascii += len(re.findall(rb"[\x80-\xff]", block))
        in_runs += sum(map(len, re.findall(rb"[\x80-\xff]{4,}", block)))
        valid_utf8 += len(re.findall("[^\0-\x7f]", block.decode(errors="ignore")))
    return in_runs < outside_ascii / 3 and valid_utf8 < outside_ascii / 10


def _first_bad_line(path: Path, encoding: str) -> int | None:
    decoder, line = codecs.getincrementaldecoder(encoding)(), 1
    try:
        for block in _blocks(path):
            line += decoder.decode(block).count("\n")
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        return line + error.object[: error.start].count(b"\n")
    except UnicodeError:
        return line
    return None


def _blocks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(partial(file.read, _BLOCK), b"")
