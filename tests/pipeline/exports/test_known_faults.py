"""Faults that other importers have had. Each test names the report on GitHub."""

import os
import struct
import zipfile

from tests.support.chatgpt import (
    ANSWER,
    PAGE,
    QUESTION,
    REPORT,
    assistant,
    chat,
    connector,
    marker,
    message,
    only,
    read,
    search_chat,
    searched,
    slim,
    user,
    widget_state,
    write,
    zipped,
)


def test_many_shards_of_messages_without_metadata_are_all_read(tmp_path):
    """danny-avila/LibreChat/issues/15229"""
    shards = {f"conversations-{n:03}.json": [slim(search_chat(n))] for n in range(55)}
    found, skipped = read(write(tmp_path / "export.zip", zipped(shards)))
    assert (len(found), skipped) == (55, {})


def test_custom_instructions_are_not_the_question():
    """danny-avila/LibreChat/pull/15388"""
    profile = user(
        content={"content_type": "user_editable_context", "user_profile": "I live in Kessel."},
        is_visually_hidden_from_conversation=True,
    )
    assert only(chat(profile, user(), searched())).question == QUESTION


def test_links_to_children_are_not_needed():
    """nowledge-co/community/issues/261"""
    conversation = search_chat()
    for node in conversation["mapping"].values():
        del node["children"]
    assert only(conversation).reference_answer == ANSWER


def test_status_and_weight_are_not_needed():
    """mohamed-chs/convoviz/pull/61"""
    question, answer = user(), searched()
    for item in (question, answer):
        del item["status"], item["weight"]
    assert only(chat(question, answer)).reference_answer == ANSWER


def test_the_privacy_portals_zip_in_a_zip_is_read(tmp_path):
    """Superkikim/nexus-ai-chat-importer/issues/67"""
    folder = "User Online Activity"
    outer = {
        f"{folder}/Conversations__a-chatgpt-0001.zip": zipped(
            {"conversations.json": [search_chat()]}
        ),
        f"{folder}/Files__a-files-0001.zip": zipped({"conversations.json": [search_chat(2)]}),
    }
    found, _ = read(write(tmp_path / "portal.zip", zipped(outer)))
    assert [content.question for content in found] == [QUESTION]


class SparseFile:
    """Leaves a hole for each block of zeros, so that a huge zip takes no room."""

    def __init__(self, file):
        self.tell, self.seek, self.flush, self._file = file.tell, file.seek, file.flush, file

    def write(self, data):
        if len(data) < 1 << 20:
            return self._file.write(data)
        self._file.seek(len(data), os.SEEK_CUR)
        return len(data)


def test_shards_behind_six_gigabytes_of_media_are_found(tmp_path, monkeypatch):
    """Superkikim/nexus-ai-chat-importer/issues/45"""
    path, block = tmp_path / "export.zip", bytes(1 << 26)
    with path.open("wb") as file, zipfile.ZipFile(SparseFile(file), "w") as archive:
        # The media's checksum is wrong, so that unpacking it would fail the test.
        with monkeypatch.context() as patch:
            patch.setattr(zipfile, "crc32", lambda *_: 1)
            with archive.open("file_00ab.dat", "w", force_zip64=True) as media:
                for _ in range(90):
                    media.write(block)
        archive.write(write(tmp_path / "shard", [search_chat()]), "conversations-000.json")
    assert path.stat().st_size > 6e9
    assert len(read(path)[0]) == 1
    path.unlink()


def test_a_small_zip64_is_read(tmp_path, monkeypatch):
    """osaurus-ai/osaurus/pull/2251"""
    with monkeypatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 10)
        data = zipped({"user.json": {}, "conversations.json": [search_chat()]})
    assert struct.pack("<I", 0x06064B50) in data
    assert len(read(write(tmp_path / "export.zip", data))[0]) == 1


def test_a_chain_thousands_deep_is_followed():
    """basicmachines-co/basic-memory/issues/234"""
    later = [user("And then?"), assistant("Nothing.")] * 1300
    assert only(chat(user(), searched(), *later)).question == QUESTION


def test_a_null_title_does_no_harm():
    """basicmachines-co/basic-memory/issues/451"""
    assert only(chat(user(), searched(), title=None)).question == QUESTION


def test_a_chat_with_no_times_has_no_date():
    """basicmachines-co/basic-memory/issues/1276"""
    conversation = chat(user() | {"create_time": None}, searched())
    del conversation["create_time"], conversation["mapping"]["m1"]["message"]["create_time"]
    content = only(conversation)
    assert (content.question, content.asked_at) == (QUESTION, None)


def test_content_without_parts_is_passed_over():
    """yjg30737/pyqt-openai/issues/211"""
    recap = message("assistant", content={"content_type": "reasoning_recap", "content": "Thought"})
    bare = message("assistant", content={"content_type": "text"})
    assert only(chat(user(), recap, searched(), bare)).reference_answer == ANSWER


def test_a_footnote_that_matches_a_space_leaves_the_spaces():
    """rashidazarang/chatgpt-chat-exporter/pull/35"""
    footnote = {"type": "sources_footnote", "matched_text": " ", "sources": [{"url": PAGE}]}
    content = only(chat(user(), assistant(f"{ANSWER} ", content_references=[footnote])))
    assert (content.reference_answer, content.sources) == (ANSWER, (PAGE,))


def test_markers_go_and_their_words_stay():
    """daugaard47/ChatGPT_Conversations_To_Markdown/issues/8"""
    name = marker("entity", '["landmark", "Kessel bridge", 0]')
    text = f"The {name} opened in 1931 {marker('cite', 'turn0search0', 'turn0news2')}."
    assert only(chat(user(), assistant(text))).reference_answer == ANSWER


def test_a_report_that_is_only_in_the_widget_is_found():
    """rashidazarang/chatgpt-chat-exporter/pull/38"""
    content = only(chat(*connector("Survey tidal power.", widget_state())))
    assert (content.task_type, content.reference_answer) == ("research", REPORT)
