"""Properties of the reader that must hold whatever it is given."""

import copy
import io
import json
import os
import random
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adr_site.errors import AppError, InputError
from pipeline.exports.chatgpt import export, stream
from pipeline.exports.chatgpt.conversation import read_conversation
from pipeline.exports.chatgpt.results import Candidate, Skip
from tests.pipeline.exports.test_search import FALSE_SIGNALS, WEB_USE
from tests.support import chatgpt as made

# Raise it for a longer search.
ROUNDS = int(os.environ.get("ADR_TEST_FUZZ_ROUNDS", "1500"))

TEXT = st.text(st.characters() | st.sampled_from('"\\[]{},'), max_size=30)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXT,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TEXT, inner, max_size=4),
    max_leaves=15,
)
ODD = [None, True, 0, -1, 1e400, 10**30, "", " ", "m0", "root", "\ud800", "{", [], {}, [[]], [{}]]
ODD += [
    {"a": None},
    ["a"],
    "user",
    "tool",
    "assistant",
    "0001-01-01T00:00:00+09:00",
    "\ue200entity",
]

KICKOFF = made.chat(*made.clarifying(), *made.kickoff(), made.report())
STEERED = made.chat(
    *made.connector("A?", made.widget_state("researching", "")),
    *made.connector("B.", made.widget_state(), "steer"),
)
SAMPLES = [KICKOFF, STEERED, made.slim(KICKOFF), made.slim(STEERED)]
SAMPLES += [made.chat(made.user(), *replies) for replies, _ in WEB_USE.values()]
SAMPLES += [made.chat(made.user(), *replies) for replies in FALSE_SIGNALS.values()]


def entries(data, most):
    file = io.BytesIO(data)
    return list(
        stream.read_entries(lambda size: file.read(min(size, max(most, 4 - file.tell()))), "f")
    )


@given(st.lists(JSON), st.integers(1, 40), st.sampled_from([None, 1]), st.booleans())
def test_any_array_reads_the_same_however_it_is_cut_into_chunks(values, most, indent, escaped):
    text = json.dumps(values, indent=indent, ensure_ascii=escaped)
    data = text.encode("utf-8", "backslashreplace")
    assert entries(data, most) == json.loads(data)


@given(st.lists(JSON, min_size=1), st.data())
def test_an_array_cut_anywhere_is_refused(values, data):
    whole = json.dumps(values).encode()
    with pytest.raises(InputError, match="truncated"):
        entries(whole[: data.draw(st.integers(1, len(whole) - 1))], 7)


@given(JSON, st.integers(1, 40))
def test_an_entry_over_the_limit_is_passed_over_whatever_it_holds(value, most):
    data = json.dumps([1, [value, "x" * 300, value], {"a": 2}]).encode()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stream, "MAX_CONVERSATION_CHARACTERS", 100)
        assert entries(data, most) == [1, Skip.TOO_LARGE, {"a": 2}]


def places(value):
    keys = (
        range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ()
    )
    for key in keys:
        yield value, key
        yield from places(value[key])


def damaged(value, chance):
    value = copy.deepcopy(value)
    for _ in range(chance.randint(1, 5)):
        if found := list(places(value)):
            holder, key = chance.choice(found)
            if chance.random() < 0.3:
                del holder[key]
            else:
                holder[key] = copy.deepcopy(chance.choice(ODD))
    return value


def check(results):
    assert results
    for result in results:
        if isinstance(result, Candidate):
            assert result.content.reference_answer
            assert "SECRET" not in repr(result)
            (result.content.question + result.content.reference_answer).encode()


def test_no_damage_to_a_conversation_raises():
    chance = random.Random(1)
    for _ in range(ROUNDS):
        check(read_conversation(damaged(chance.choice(SAMPLES), chance)))


def test_no_order_of_messages_raises():
    chance = random.Random(2)
    pool = [n["message"] for s in SAMPLES[:5] for n in s["mapping"].values() if n["message"]]
    for _ in range(ROUNDS):
        check(read_conversation(made.chat(*chance.choices(pool, k=chance.randint(0, 14)))))


def test_no_damage_to_the_files_beside_the_conversations_raises(tmp_path, caplog):
    chance = random.Random(3)
    files = made.library(("chat-1", made.widget_state(create_time=made.START + 999)))
    files["export_manifest.json"] = {"logical_files": {"c": {"files": ["conversations.json"]}}}
    for _ in range(ROUNDS // 10):
        chats = [chance.choice(SAMPLES), made.search_chat(2)]
        found, _ = made.read(made.write_export(tmp_path, *chats, **damaged(files, chance)))
        assert found[-1] == made.only(chats[-1])
    assert caplog.records == []


def test_a_zip_with_any_bytes_changed_is_read_whole_or_refused(tmp_path):
    chance = random.Random(4)
    inner = made.zipped({"conversations.json": [made.search_chat()]})
    for _ in range(ROUNDS // 3):
        data = bytearray(chance.choice([inner, made.zipped({"inner.zip": inner})]))
        for _ in range(chance.randint(1, 3)):
            data[chance.randrange(-160, 70)] = chance.choice([0, 255, chance.randrange(256)])
        with suppress(AppError):
            found, _ = made.read(made.write(tmp_path / "export.zip", bytes(data)))
            assert found == [made.only(made.search_chat())]


def test_an_unforeseen_failure_costs_one_conversation_and_logs_none_of_it(
    tmp_path, monkeypatch, caplog
):
    def fail_on_one(conversation, reports):
        if conversation["id"] == "plain":
            raise KeyError("private words")
        return read_conversation(conversation, reports)

    monkeypatch.setattr(export, "read_conversation", fail_on_one)
    found, skipped = made.read(made.write_export(tmp_path, made.plain_chat(), made.search_chat()))
    assert (len(found), skipped) == (1, {Skip.BROKEN: 1})
    assert "KeyError" in caplog.text
    assert "private words" not in caplog.text
