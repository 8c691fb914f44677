"""An export's files, in a zip, a folder or nested zips: which matter, and which are missing."""

import json
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from adr_site.errors import InputError, TooLargeError
from adr_site.text import count_of, shorten
from pipeline.exports.chatgpt.fields import items, record, records, string
from pipeline.exports.chatgpt.stream import MAX_CONVERSATION_CHARACTERS

MAX_UNPACKED_BYTES = 32_000_000_000
# Real exports unpack to about ten times their size. One repeated byte unpacks to a thousand times.
MAX_UNPACK_RATIO = 500
MAX_ZIP_DEPTH = 3
MAX_ZIPS = 200
_ALWAYS_ALLOWED_BYTES = 10_000_000

# " (1)" is what a browser adds to the name of a second download.
CONVERSATIONS = re.compile(r"conversations(?:-([0-9]{1,6}))?(?: ?\([0-9]+\))?\.json", re.IGNORECASE)
# Python unpacks the other methods with no bound on memory.
_SAFE_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError)


@dataclass(frozen=True)
class Member:
    # Relative to the folder or zip that holds it.
    path: PurePosixPath
    size: int
    opener: Callable[[], IO[bytes]]
    is_packed: bool = False

    @property
    def name(self) -> str:
        return self.path.name

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with _blamed_on(self.name), self.opener() as file:
            yield file


class Archive(ExitStack):
    """Keeps its zips open until it is closed. Inner zips are copied to `scratch` with no name."""

    def __init__(self, source: Path, scratch: Path | None = None) -> None:
        super().__init__()
        self._source = source
        self._scratch = scratch
        self._zips = 0
        self._packed_bytes = 0
        self._unpacked_bytes = 0

    def lone_file(self) -> Member | None:
        """The source itself, if it is neither a folder nor a zip."""
        with _blamed_on(str(self._source)):
            if self._source.is_dir():
                return None
            member = _on_disk(self._source, self._source.parent)
        if not self._source.is_file():
            raise InputError(f"{self._source} is a pipe or a device. Save the export as a file.")
        with member.open() as file:
            is_zip = file.read(2) == b"PK" or self._source.suffix.lower() == ".zip"
        return None if is_zip else member

    def members(self) -> list[Member]:
        with _blamed_on(str(self._source)):
            if not self._source.is_dir():
                return self._unzip(_on_disk(self._source, self._source.parent), depth=1)
            paths = sorted(path for path in self._source.rglob("*") if path.is_file())
            return self._with_inner_zips((_on_disk(path, self._source) for path in paths), depth=0)

    def reserve(self, members: Iterable[Member]) -> None:
        """Count these against the limits. A zip never gives more bytes than it declares."""
        self._unpacked_bytes += sum(member.size for member in members if member.is_packed)
        allowed = max(_ALWAYS_ALLOWED_BYTES, self._packed_bytes * MAX_UNPACK_RATIO)
        if self._unpacked_bytes > min(allowed, MAX_UNPACKED_BYTES):
            raise TooLargeError(
                f"{self._source.name} looks like a zip bomb: it would unpack to "
                f"{self._unpacked_bytes:,} bytes. The limit is {MAX_UNPACK_RATIO} times the zip's "
                f"size, and {MAX_UNPACKED_BYTES // 10**9} GB in all."
            )

    def _with_inner_zips(self, found: Iterable[Member], depth: int) -> list[Member]:
        members = [member for member in found if not _is_litter(member.path)]
        # Beside conversations, a zip is something that the user once attached to a chat.
        if any(CONVERSATIONS.fullmatch(member.name) for member in members):
            return members
        zips = [member for member in members if member.name.lower().endswith(".zip")]
        # The Privacy Portal puts those attachments in a zip of their own.
        named = [member for member in zips if member.name.lower().startswith("conversations")]
        if depth and not named and any(member.name.endswith(".dat") for member in members):
            return members
        self.reserve(named or zips)
        return members + [inner for zip_ in named or zips for inner in self._unzip(zip_, depth + 1)]

    def _unzip(self, member: Member, depth: int) -> list[Member]:
        self._zips += 1
        if depth > MAX_ZIP_DEPTH or self._zips > MAX_ZIPS:
            raise TooLargeError(
                f"{self._source.name} holds too many zips: the limit is {MAX_ZIPS}, "
                f"nested at most {MAX_ZIP_DEPTH} deep."
            )
        file = self._seekable(member)
        try:
            zip_ = self.enter_context(zipfile.ZipFile(file))
        except (*_ZIP_ERRORS, OSError, ValueError) as error:
            file.seek(0)
            cause = "is truncated or damaged" if file.read(2) == b"PK" else "is not a zip file"
            raise InputError(f"{member.name} {cause}. Download the export again.") from error
        entries = (entry for entry in zip_.infolist() if not entry.filename.endswith("/"))
        return self._with_inner_zips((_in_zip(zip_, entry) for entry in entries), depth)

    def _seekable(self, member: Member) -> IO[bytes]:
        if not member.is_packed:
            self._packed_bytes += member.size
            with _blamed_on(member.name):
                return self.enter_context(member.opener())
        # Each step back in a packed file would unpack it again from its start.
        with member.open() as packed:
            copy = self.enter_context(tempfile.TemporaryFile(dir=self._scratch))  # noqa: SIM115
            shutil.copyfileobj(packed, copy, 1 << 20)
        return copy


def _on_disk(path: Path, root: Path) -> Member:
    relative = PurePosixPath(path.relative_to(root).as_posix())
    return Member(relative, path.stat().st_size, lambda: path.open("rb"))


def _in_zip(zip_: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Member:
    path = PurePosixPath(entry.filename.replace("\\", "/"))
    return Member(path, entry.file_size, partial(_open_entry, zip_, entry), is_packed=True)


def _open_entry(zip_: zipfile.ZipFile, entry: zipfile.ZipInfo) -> IO[bytes]:
    if entry.flag_bits & 1 or entry.compress_type not in _SAFE_METHODS:
        raise InputError(
            f"{entry.filename} is encrypted, or packed by a method other than Deflate. "
            "Unpack the zip yourself, and give its files instead."
        )
    return zip_.open(entry)


def _is_litter(path: PurePosixPath) -> bool:
    return "__MACOSX" in path.parts or path.name.startswith("._")


@contextmanager
def _blamed_on(name: str) -> Iterator[None]:
    try:
        yield
    except _ZIP_ERRORS as error:
        raise InputError(f"{name} is damaged in the zip. Download the export again.") from error
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}.") from error


def conversation_files(members: Sequence[Member], archive: Archive, source: str) -> list[Member]:
    files = [member for member in members if CONVERSATIONS.fullmatch(member.name)]
    if not files:
        raise InputError(
            f"{source} is not a ChatGPT export: it holds no conversations.json "
            "and no conversations-000.json."
        )
    archive.reserve(files)
    manifests = beside(files, members, "export_manifest.json")
    listed = {name for member in manifests for name in _listed(read_json(member, archive))}
    numbers = {_shard_number(member.name) for member in files}
    implied = {f"conversations-{number:03}.json" for number in range(max(numbers))}
    # A manifest may list the logical name beside the shards that stand for it.
    missing = sorted(name for name in listed | implied if _shard_number(name) not in {-1, *numbers})
    if missing:
        raise InputError(
            f"{source} is missing {count_of(len(missing), 'shard')}: "
            f"{shorten(', '.join(missing), 120)}. "
            "If the export came in several parts, give them all together."
        )
    return sorted(files, key=lambda member: _shard_number(member.name))


def beside(files: Sequence[Member], members: Sequence[Member], name: str) -> list[Member]:
    """The files of this name that lie next to conversations. Subfolders hold look-alikes."""
    folders = {file.path.parent for file in files}
    return [member for member in members if member.name == name and member.path.parent in folders]


def read_json(member: Member, archive: Archive) -> Any:
    """A small file's value, or None if it has none."""
    if member.size > MAX_CONVERSATION_CHARACTERS:
        return None
    archive.reserve([member])
    with member.open() as file:
        data = file.read()
    try:
        return json.loads(data, strict=False)
    except (ValueError, RecursionError):
        return None


def _listed(manifest: Any) -> Iterator[str]:
    paths = [entry.get("path") for entry in records(record(manifest).get("export_files"))]
    for logical in record(record(manifest).get("logical_files")).values():
        paths += items(record(logical).get("files"))
    return (PurePosixPath(string(path)).name for path in paths)


def _shard_number(name: str) -> int:
    """-1 for a file that is not a shard."""
    match = CONVERSATIONS.fullmatch(name)
    return int(match[1]) if match and match[1] else -1
