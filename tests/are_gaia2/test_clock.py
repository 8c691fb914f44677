"""The arithmetic that needs no ARE: the clock, the dense reward and the key words."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from are_gaia2.clock import estimate_tokens, turn_seconds
from are_gaia2.key_words import holds_key_words
from are_gaia2.records import SEND_MESSAGE
from are_gaia2.reward import reward
from are_gaia2.settings import Settings

counts = st.integers(0, 10**6)
calls = st.lists(st.sampled_from(["a", "b", "c", SEND_MESSAGE]), max_size=8)


def test_a_turn_costs_its_tokens_and_calls():
    assert turn_seconds(Settings(), prompt_tokens=10_000, completion_tokens=500, calls=3) == 18
    slow = Settings(decode_rate_tps=10, prefill_rate_tps=100, tool_call_seconds=1, time_scale=2)
    assert turn_seconds(slow, prompt_tokens=300, completion_tokens=50, calls=4) == 24


@given(counts, counts, st.integers(0, 50), st.floats(0.01, 100))
def test_charging_a_turn_in_parts_costs_the_same(prompt, completion, made, scale):
    settings = Settings(time_scale=scale)
    tokens = {"prompt_tokens": prompt, "completion_tokens": completion}
    parts = turn_seconds(settings, **tokens) + made * turn_seconds(settings, calls=1)
    assert parts == pytest.approx(scale * turn_seconds(Settings(), **tokens, calls=made))


def test_tokens_are_estimated_at_four_characters_each():
    assert [estimate_tokens("x" * length) for length in (0, 1, 4, 5)] == [0, 1, 1, 2]


@given(calls, calls)
def test_a_failure_never_earns_more_than_four_fifths(made, wanted):
    assert 0 <= reward("dense", False, made, wanted) <= 0.8
    assert reward("binary", False, made, wanted) == 0
    assert reward("dense", True, made, wanted) == reward("binary", True, made, wanted) == 1


@given(calls, calls)
def test_an_unwanted_write_never_raises_the_dense_reward(made, wanted):
    assert reward("dense", False, [*made, "z"], wanted) <= reward("dense", False, made, wanted)


@pytest.mark.parametrize(
    ("made", "expected"),
    [(["a", "b"], 0.8), (["a"], 0.4), (["a", "a", "a", "b"], 0.4), ([SEND_MESSAGE], 0), ([], 0)],
)
def test_dense_reward_is_the_overlap_of_the_writes(made, expected):
    assert reward("dense", False, made, ["a", "b", SEND_MESSAGE]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "oracle", "kind", "holds"),
    [
        ("There are 17 of them.", "17", "answer", True),
        ("no idea", "17", "answer", False),
        ("170", "17", "answer", False),
        ("17.5", "17", "answer", False),
        ("It costs $1200.50", "1,200.5", "answer", True),
        (" ".join(map(str, range(30))), "17", "answer", False),
        ("She lives in zurich.", "Zürich", "answer", True),
        ("Zurich " + "or elsewhere " * 50, "Zürich", "answer", False),
        ("Ana Lind lives there longest", "It is Ana Lind who lives there longest.", "answer", True),
        ("Bo Lind lives there longest", "It is Ana Lind who lives there longest.", "answer", False),
        ("Shall we have tea at 4?", "Tea at 4?", "writing", True),
        ("Tea at 5?", "Tea at 4?", "writing", False),
        ("Nonsense", "Lunch tomorrow?", "writing", False),
        ("All finished", "Done", "report", True),
        ("፩", "፩", "answer", True),
        ("Anything", "", "answer", True),
    ],
)
def test_strict_text_asks_for_the_key_words(text, oracle, kind, holds):
    assert holds_key_words(text, oracle, kind) is holds


@given(st.text(), st.sampled_from(["answer", "report", "writing"]))
def test_the_oracles_own_text_always_holds(text, kind):
    assert holds_key_words(text, text, kind)
