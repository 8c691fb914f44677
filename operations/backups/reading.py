"""A backup file, which may be damaged, cut short or something else altogether."""

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from pydantic import ValidationError

from adr_site.db.redaction_key import derived_from
from adr_site.errors import InputError
from adr_site.files.opening import reading_from
from operations.backups import layout
from operations.backups.layout import Manifest

# As `adr backup` packs it, even one letter repeated shrinks only 230 times.
MAX_GROWTH = 250
MAX_ROW_BYTES = 256_000_000
_SMALL_BYTES = 10_000_000
_BLOCK = 1 << 20
# zipfile and json have no one error for bad bytes. RuntimeError covers passwords and recursion.
_DAMAGE = (BadZipFile, EOFError, KeyError, OSError, RuntimeError, ValueError, zlib.error)


@contextmanager
def open_backup(path: Path) -> Iterator["Backup"]:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name the file that `adr backup` wrote.")
    with reading_from(path):
        file = path.open("rb")
    with file:
        try:
            archive = ZipFile(file)
        except _DAMAGE as error:
            raise InputError(
                f"{path.name} was not written by `adr backup`, or is cut short."
            ) from error
        _check_growth(path, archive)
        yield Backup(path.name, archive)


class Backup:
    def __init__(self, name: str, archive: ZipFile) -> None:
        self.name = name
        self._archive = archive
        self._root = self._find_root()
        self.manifest = self._read_manifest()

    def damaged(self, cause: str) -> InputError:
        return InputError(f"{self.name} is damaged: {cause}.")

    def rows(self, model: str) -> Iterator[list[Any]]:
        table, member, count = self.manifest.tables[model], layout.table_member(model), 0
        with self._reading(member), self._archive.open(self._root + member) as lines:
            for line in filter(bytes.strip, iter(partial(lines.readline, MAX_ROW_BYTES + 1), b"")):
                count += 1
                if len(line) > MAX_ROW_BYTES:
                    raise self.damaged(f"line {count} of {member} is over {MAX_ROW_BYTES:,} bytes")
                row = json.loads(line)
                if not isinstance(row, list) or len(row) != len(table.columns):
                    raise self.damaged(f"line {count} of {member} does not fit its table")
                yield row
        if count != table.rows:
            raise self.damaged(f"{member} has {count:,} of its {table.rows:,} rows")

    def uploads(self) -> list[str]:
        """Their paths under the data folder."""
        names = [
            name.removeprefix(self._root)
            for name in self._archive.namelist()
            if name.startswith(f"{self._root}{layout.UPLOADS}/") and not name.endswith("/")
        ]
        for name in names:
            if ".." in PurePosixPath(name).parts or "\\" in name:
                raise self.damaged(f"{name!r} would lie outside the uploads")
        return names

    def blocks(self, member: str) -> Iterator[bytes]:
        with self._reading(member), self._archive.open(self._root + member) as file:
            yield from iter(partial(file.read, _BLOCK), b"")

    def redaction_key(self) -> bytes | None:
        """None if this is of format 1, and the source had its key from ADR_SECRET_KEY."""
        member = layout.SECRET_KEY if self.manifest.format == 1 else layout.REDACTION_KEY
        if member == layout.SECRET_KEY and self._root + member not in self._archive.namelist():
            return None
        with self._reading(member):
            key = self._small(member).decode().strip()
            if layout.key_fingerprint(key) != self.manifest.key_fingerprint:
                raise self.damaged(f"its {member} is not the one that it was made with")
            return derived_from(key) if member == layout.SECRET_KEY else bytes.fromhex(key)

    def _small(self, member: str) -> bytes:
        if self._archive.getinfo(self._root + member).file_size > _SMALL_BYTES:
            raise self.damaged(f"its {member} is over {_SMALL_BYTES:,} bytes")
        return b"".join(self.blocks(member))

    def _find_root(self) -> str:
        """A backup that was unpacked and zipped again has gained a folder."""
        names = [n for n in self._archive.namelist() if n.split("/")[-1] == layout.MANIFEST]
        if not names:
            raise InputError(f"{self.name} is a zip, but was not written by `adr backup`.")
        return min(names, key=len).removesuffix(layout.MANIFEST)

    def _read_manifest(self) -> Manifest:
        with self._reading(layout.MANIFEST):
            fields = json.loads(self._small(layout.MANIFEST))
        number = fields.get("format") if isinstance(fields, dict) else None
        if isinstance(number, int) and number > layout.FORMAT:
            raise InputError(f"{self.name} was made by a newer version. Upgrade, then restore it.")
        try:
            return Manifest.model_validate(fields)
        except ValidationError as error:
            raise self.damaged(f"its {layout.MANIFEST} is not that of a backup") from error

    @contextmanager
    def _reading(self, member: str) -> Iterator[None]:
        try:
            yield
        except _DAMAGE as error:
            raise self.damaged(f"{member} is missing or cannot be read") from error


def _check_growth(path: Path, archive: ZipFile) -> None:
    """With these two methods, zipfile never unpacks more than a member claims to hold."""
    if any(one.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for one in archive.infolist()):
        raise InputError(f"{path.name} is packed in an unusual way. Zip it again with Deflate.")
    size = sum(one.file_size for one in archive.infolist())
    if size > max(_SMALL_BYTES, MAX_GROWTH * path.stat().st_size):
        raise InputError(
            f"{path.name} would unpack to {size:,} bytes, over {MAX_GROWTH} times its size. "
            "`adr backup` writes no such file."
        )
