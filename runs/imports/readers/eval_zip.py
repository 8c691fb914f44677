"""Inspect's `.eval` file: a zip of JSON files, compressed with zstd or, earlier, with deflate."""

import re
import struct
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import zstandard

from adr_site.errors import InputError
from runs.imports.limits import check_messages
from runs.imports.readers.fields import Record, load_json

MAX_SAMPLE_BYTES = 200_000_000
# Real logs unpack to some tens of times their size. One that stays small may unpack to any.
MAX_GROWTH, _SMALL_BYTES = 300, 50_000_000
# Each takes some 100 bytes of memory, however few it has in the file.
_MAX_VALUES = 10_000_000

_ZSTD = 93
# A member's own header ends with the lengths of its name and of its extra field.
_LOCAL_HEADER = struct.Struct("<26xHH")
_BAD_ZIP = (zipfile.BadZipFile, zlib.error, struct.error, EOFError, RuntimeError, ValueError)
# A large sample may be a folder, in which each long list is cut into chunks.
_IN_FOLDER = re.compile(r"(samples/.+_epoch_\d+)/(?:(\w+)/(\d{1,18})|.+)\.json")
_SHELL = "/sample.json"
_LISTS = ("messages", "events", "attachments")


class EvalLog:
    def __init__(self, file: IO[bytes], archive: zipfile.ZipFile) -> None:
        self._file, self._archive = file, archive
        # A sample that was run again is in the zip twice, and the later one is read.
        self._names = dict.fromkeys(archive.namelist())
        self._chunks: defaultdict[str, list[tuple[str, int, str]]] = defaultdict(list)
        for found in filter(None, map(_IN_FOLDER.fullmatch, self._names)):
            if found[2] in _LISTS:
                self._chunks[found[1] + _SHELL].append((found[2], int(found[3]), found[0]))
        self._values = 0

    def header(self) -> Record:
        """A log that is still being written, or was interrupted, has only its start."""
        for name in ("header.json", "_journal/start.json"):
            if name in self._names:
                return self.read(name)
        raise InputError("it is a zip, but not one of Inspect's logs.")

    def samples(self) -> list[str]:
        return [
            name
            for name in self._names
            if name.startswith("samples/") and name.endswith(".json")
            if name.endswith(_SHELL) or not _IN_FOLDER.fullmatch(name)
        ]

    def read(self, name: str) -> Record:
        chunks = sorted(self._chunks.get(name, ()))
        members = [name, *(member for _, _, member in chunks)]
        if sum(self._archive.getinfo(member).file_size for member in members) > MAX_SAMPLE_BYTES:
            raise InputError(f"it unpacks to more than {MAX_SAMPLE_BYTES:,} bytes, the limit.")
        self._values = 0
        record: dict[str, Any] = self._load(name, dict)
        if not _IN_FOLDER.fullmatch(name):
            return record
        lists: dict[str, list[Any]] = {kind: [] for kind in _LISTS}
        for kind, _, member in chunks:
            lists[kind] += self._load(member, list)
        return record | {
            "messages": _referred_to(lists["messages"], record.get("message_refs", [])),
            "events": lists["events"],
            "attachments": {str(at): text for at, text in enumerate(lists["attachments"])},
        }

    def _load(self, name: str, shape: type) -> Any:
        try:
            source = self._unpack(self._archive.getinfo(name)).decode()
        except (*_BAD_ZIP, OSError, zstandard.ZstdError) as error:
            raise InputError("it is damaged.") from error
        self._values += sum(map(source.count, ",[{"))
        if self._values > _MAX_VALUES:
            raise InputError(f"it holds more than {_MAX_VALUES:,} values, the limit.")
        value = load_json(source)
        if not isinstance(value, shape):
            raise InputError(f"it holds no JSON {'object' if shape is dict else 'list'}.")
        return value

    def _unpack(self, member: zipfile.ZipInfo) -> bytes:
        """Never more than the size that the member states."""
        if member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            with self._archive.open(member) as file:
                return file.read(member.file_size)
        if member.compress_type != _ZSTD:
            raise InputError("it is compressed in a way that Inspect does not use.")
        # Python's zipfile has zstd only from 3.14 on.
        self._file.seek(member.header_offset)
        self._file.seek(sum(_LOCAL_HEADER.unpack(self._file.read(_LOCAL_HEADER.size))), 1)
        packed = self._file.read(min(member.compress_size, MAX_SAMPLE_BYTES))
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
            unpacked = sum(member.file_size for member in archive.infolist())
            if unpacked > max(_SMALL_BYTES, MAX_GROWTH * path.stat().st_size):
                raise InputError(
                    f"it unpacks to {unpacked:,} bytes, and the limit is {MAX_GROWTH} times its "
                    "size. Inspect's `log convert --to json` gives a form that has no such limit."
                )
            yield EvalLog(file, archive)


def _referred_to(pool: list[Any], ranges: Any) -> list[Any]:
    """The pool also has the messages of graders, and of tries that were dropped."""
    messages: list[Any] = []
    try:
        for start, end in ranges:
            messages += pool[start:end]
            check_messages(len(messages))
    except (TypeError, ValueError) as error:
        raise InputError("message_refs must be a list of ranges.") from error
    return messages
