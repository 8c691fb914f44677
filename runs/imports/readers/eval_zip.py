"""Inspect's `.eval` file: a zip of JSON files, compressed with zstd or, earlier, with deflate."""

import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import zstandard

from adr_site.errors import InputError
from runs.imports.readers.fields import Record, load_json

_ZSTD = 93
# A member's own header ends with the lengths of its name and of its extra field.
_LOCAL_HEADER = struct.Struct("<26xHH")
_MAX_MEMBER_BYTES = 1_000_000_000
_BAD_ZIP = (zipfile.BadZipFile, zlib.error, struct.error, EOFError, RuntimeError, ValueError)


class EvalLog:
    def __init__(self, file: IO[bytes], archive: zipfile.ZipFile) -> None:
        self._file = file
        self._archive = archive

    def header(self) -> Record:
        """A log that is still being written, or was interrupted, has only its start."""
        for name in ("header.json", "_journal/start.json"):
            if name in self._archive.namelist():
                return self.read(name)
        raise InputError("it is a zip, but not one of Inspect's logs.")

    def samples(self) -> list[str]:
        """A sample that was run again is in the zip twice, and the later one is read."""
        names = dict.fromkeys(self._archive.namelist())
        return [name for name in names if name.startswith("samples/") and name.endswith(".json")]

    def read(self, name: str) -> Record:
        member = self._archive.getinfo(name)
        if member.file_size > _MAX_MEMBER_BYTES:
            raise InputError(f"it unpacks to more than {_MAX_MEMBER_BYTES:,} bytes.")
        try:
            source = self._unpack(member).decode()
        except (*_BAD_ZIP, OSError, zstandard.ZstdError) as error:
            raise InputError("it is damaged.") from error
        value = load_json(source)
        if not isinstance(value, dict):
            raise InputError("it holds no JSON object.")
        return value

    def _unpack(self, member: zipfile.ZipInfo) -> bytes:
        # Python's zipfile has zstd only from 3.14 on.
        if member.compress_type != _ZSTD:
            with self._archive.open(member) as file:
                return file.read(member.file_size)
        self._file.seek(member.header_offset)
        self._file.seek(sum(_LOCAL_HEADER.unpack(self._file.read(_LOCAL_HEADER.size))), 1)
        packed = self._file.read(min(member.compress_size, _MAX_MEMBER_BYTES))
        reader = zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True)
        data = reader.read(member.file_size)
        if zlib.crc32(data) != member.CRC:
            raise zipfile.BadZipFile("wrong checksum")
        return data


@contextmanager
def open_eval(path: Path) -> Iterator[EvalLog]:
    with path.open("rb") as file:
        try:
            archive = zipfile.ZipFile(file)
        except _BAD_ZIP as error:
            raise InputError("it is cut short, or is not one of Inspect's logs.") from error
        with archive:
            yield EvalLog(file, archive)
