import io
import json
import os
import zipfile

import pytest

from adr_site.errors import InputError, TooLargeError
from pipeline.exports.chatgpt import archive
from pipeline.exports.chatgpt.export import Tally, read_export
from pipeline.exports.chatgpt.results import Skip
from pipeline.exports.chatgpt.stream import read_entries
from tests.support.chatgpt import only, plain_chat, read, search_chat, write, zipped

ONE, TWO = search_chat(1, "Où est le café?"), search_chat(2)
BOTH = [ONE, TWO]
CLASSIC = {"conversations.json": BOTH, "user.json": {"email": "a@b.example"}, "chat.html": b"<p>"}
SHARDS = {"conversations-000.json": [ONE], "conversations-001.json": [TWO]}
MANIFEST = {
    "export_files": [{"path": name, "size_bytes": 1} for name in SHARDS],
    "logical_files": {"conversations.json": {"files": list(SHARDS), "sharded": True}},
}
FIRST_PART = {"conversations-000.json": [ONE], "export_manifest.json": MANIFEST}
LOOK_ALIKES = {
    "shared_conversations.json": [search_chat(3)],
    "sectioned_conversations.json": [search_chat(4)],
    "sites/export_manifest.json": {"export_files": [{"path": "conversations-007.json"}]},
    "__MACOSX/conversations.json": b"\x00\x05",
    "._conversations.json": b"\x00\x05",
    "an upload.zip": zipped({"conversations.json": [search_chat(5)]}),
}
TEXT = json.dumps(BOTH, ensure_ascii=False, indent=2)

FILES = {
    "classic.zip": zipped(CLASSIC),
    "stored.zip": zipped(CLASSIC, zipfile.ZIP_STORED),
    "no extension": zipped(CLASSIC),
    "sharded.zip": zipped(SHARDS | {"export_manifest.json": MANIFEST} | LOOK_ALIKES),
    "prefixed.zip": zipped({f"My export/{name}": value for name, value in SHARDS.items()}),
    "backslashes.zip": zipped({"export\\conversations.json": BOTH}),
    "parts.zip": zipped(
        {"b.zip": zipped({"conversations-001.json": [TWO]}), "a.zip": zipped(FIRST_PART)}
    ),
    "array.json": BOTH,
    "conversations-004.json": BOTH,
    "wrapped.json": {"version": 1, "conversations": BOTH, "after": [1]},
    "lines.jsonl": f"{json.dumps(ONE)}\n{json.dumps(TWO)}\n".encode(),
    "bom and crlf.json": TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16.json": TEXT.encode("utf-16"),
    "windows.json": json.dumps(BOTH)
    .replace("\\u00e9", "é")
    .replace("\\u00f9", "ù")
    .encode("cp1252"),
}


@pytest.mark.parametrize("name", FILES)
def test_every_form_of_file_gives_the_same_candidates(tmp_path, name):
    assert read(write(tmp_path / name, FILES[name])) == ([only(ONE), only(TWO)], {})


@pytest.mark.parametrize(
    "files",
    [
        CLASSIC,
        SHARDS | LOOK_ALIKES,
        {"part 1.zip": zipped(FIRST_PART), "part 2.zip": zipped({"conversations-001.json": [TWO]})},
    ],
)
def test_a_folder_gives_them_too(tmp_path, files):
    for name, value in files.items():
        write(tmp_path / name, value)
    assert read(tmp_path) == ([only(ONE), only(TWO)], {})


def test_one_bare_conversation_is_an_export(tmp_path):
    assert read(write(tmp_path / "chat.json", ONE)) == ([only(ONE)], {})


def test_broken_entries_are_counted_and_the_rest_are_read(tmp_path):
    broken = ["{}", "null", '"junk"', '{"mapping": 3}', '{"mapping": {"a": tru, "b": "]"}}']
    broken += ["[" * 100_000 + "]" * 100_000, "9" * 5000]
    entries = [json.dumps(ONE), *broken, *map(json.dumps, [TWO, ONE, plain_chat()])]
    found, skipped = read(write(tmp_path / "export.json", f"[{','.join(entries)}]".encode()))
    assert found == [only(ONE), only(TWO)]
    assert skipped == {Skip.BROKEN: 7, Skip.REPEATED: 1, Skip.NO_WEB: 1}


def flipped(data, position):
    return data[:position] + bytes([data[position] ^ 1]) + data[position + 1 :]


BAD = {
    "cut.zip": (zipped(CLASSIC)[:-200], "cut.zip is truncated"),
    "cut inside.zip": (
        zipped({"Conversations_1.zip": zipped(CLASSIC)[:-200]}),
        "1.zip is truncated",
    ),
    "flipped.zip": (flipped(zipped(CLASSIC, zipfile.ZIP_STORED), 80), "damaged in the zip"),
    "expired link.zip": (b"<html>Sign in</html>", "is not a zip file"),
    "photos.zip": (zipped({"cat.jpg": b"1"}), "not a ChatGPT export"),
    "bzip2.zip": (zipped(CLASSIC, zipfile.ZIP_BZIP2), "other than Deflate"),
    "last shard.zip": (zipped(FIRST_PART), "missing 1 shard: conversations-001.json"),
    "first shard.zip": (
        zipped({"conversations-001.json": [TWO]}),
        "missing 1 shard: conversations-000",
    ),
    "empty shard.zip": (zipped(SHARDS | {"conversations-001.json": b""}), "001.json is empty"),
    "other shard.zip": (
        zipped(SHARDS | {"conversations-001.json": {"error": 1}}),
        "001.json is not a",
    ),
    "cut.json": (json.dumps(BOTH).encode()[:-90], "cut.json is truncated"),
    "cut between.json": (json.dumps(BOTH).encode()[:-1], "is truncated"),
    "no comma.json": (b"[{} {}]", "breaks at character 4"),
    "none.json": ([], "holds no conversations"),
    "other assistant.json": ([{"uuid": "1", "chat_messages": []}], "not a ChatGPT export"),
    "user.json": ({"email": "a@b.example"}, "not a ChatGPT export"),
    "junk.json": ([ONE] + [{}] * 5000, "not a ChatGPT export"),
    "chat.html": (b"<html></html>", "not a ChatGPT export"),
    "cat.png": (b"\x89PNG\r\n\x1a\n\x00", "not a ChatGPT export"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_file_gets_a_message_that_names_the_cause(tmp_path, name):
    value, cause = BAD[name]
    with pytest.raises(InputError, match=cause):
        read(write(tmp_path / name, value))


def test_a_missing_path_and_an_empty_folder_are_named(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read(tmp_path / "gone.zip")
    with pytest.raises(InputError, match=r"holds no conversations\.json"):
        read(tmp_path)


def test_a_pipe_is_refused_since_it_cannot_be_read_twice(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="is a pipe"):
        read(tmp_path / "pipe")


@pytest.mark.parametrize("name", ["conversations.json", "inner.zip"])
def test_a_zip_bomb_is_refused_before_any_of_it_is_read(tmp_path, name):
    path = write(tmp_path / "bomb.zip", zipped({name: b" " * 20_000_000}))
    reports = []
    with pytest.raises(TooLargeError, match=r"zip bomb.*500 times"):
        list(read_export(path, Tally(), lambda *report: reports.append(report)))
    assert reports == []


def test_the_limit_on_size_covers_all_shards_together(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", len(json.dumps(ONE)) + 100)
    with pytest.raises(TooLargeError):
        read(write(tmp_path / "export.zip", zipped(SHARDS)))


def test_zips_nest_three_deep_and_no_deeper(tmp_path):
    three = zipped({"b.zip": zipped({"a.zip": zipped(CLASSIC)})})
    assert len(read(write(tmp_path / "three.zip", three))[0]) == 2
    with pytest.raises(TooLargeError, match="at most 3 deep"):
        read(write(tmp_path / "four.zip", zipped({"c.zip": three})))
    with pytest.raises(TooLargeError, match="limit is 200"):
        read(write(tmp_path / "wide.zip", zipped({f"{n}.zip": zipped({}) for n in range(201)})))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_megabytes_into_an_export(encoding):
    entries = ["x" * 3_000_000, "Où est né l’été ?"]
    file = io.BytesIO(json.dumps(entries, ensure_ascii=False).encode(encoding))
    assert list(read_entries(file.read, "conversations.json")) == entries


@pytest.mark.parametrize("gap", [0, 3_000_000])
@pytest.mark.parametrize("encodings", [("utf-8", "cp1252"), ("cp1252", "utf-8")])
def test_an_export_that_mixes_encodings_keeps_every_letter(encodings, gap):
    entries = ["Où est le café?" + "x" * gap, "½ × ¾ ± 2°"]
    texts = (json.dumps(entry, ensure_ascii=False) for entry in entries)
    file = io.BytesIO(b"[%b,%b]" % tuple(map(str.encode, texts, encodings)))
    assert list(read_entries(file.read, "conversations.json")) == entries
