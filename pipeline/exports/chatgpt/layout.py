"""Which of an export's files matter, and whether they are all there."""

import json
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any

from adr_site.errors import InputError
from adr_site.text import count_of, shorten
from pipeline.exports.chatgpt.archive import CONVERSATIONS, Archive, Member
from pipeline.exports.chatgpt.fields import items, record, records, string
from pipeline.exports.chatgpt.stream import MAX_CONVERSATION_CHARACTERS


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
