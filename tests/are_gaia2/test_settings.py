from dataclasses import dataclass
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from are_gaia2.errors import SourceError
from are_gaia2.scenarios import choose
from are_gaia2.settings import Settings

TRAIN = Settings(scenario_split="execution_adr1/train")
HELD_OUT = Settings(scenario_split="execution_adr1/heldout")


@dataclass(frozen=True)
class Listed:
    id: str
    universe: str
    capability: str = "execution"


def universes(sizes):
    return [Listed(f"{u}-{n}", str(u)) for u, size in enumerate(sizes, 21) for n in range(size)]


def test_the_defaults():
    expected = {
        "source": "gaia2",
        "capability": "execution",
        "split": "validation",
        "judge_mode": "scripted",
        "max_scenario_duration": None,
        "num_examples": -1,
        "decode_rate_tps": 50.0,
        "prefill_rate_tps": 5000.0,
        "tool_call_seconds": 2.0,
        "time_scale": 1.0,
        "max_turns": 20,
        "reward_mode": "binary",
        "scenario_split": None,
    }
    assert Settings().model_dump(include=set(expected)) == expected


@pytest.mark.parametrize(
    ("given_", "named"),
    [
        ({"decode_rate_tps": 0}, "decode_rate_tps"),
        ({"time_scale": float("nan")}, "time_scale"),
        ({"tool_call_seconds": -1}, "tool_call_seconds"),
        ({"max_turns": 0}, "max_turns"),
        ({"num_examples": 0}, "num_examples"),
        ({"capability": "flying"}, "capability"),
        ({"reward_mod": "dense"}, "reward_mod"),
        ({"judge_mode": "llm", "strict_text": True}, "strict_text"),
        ({"scenario_split": "execution_v1/train"}, "lists are not shipped"),
        ({"split_lists": {"execution_adr1/train": ["a"]}}, "built in"),
    ],
)
def test_a_bad_setting_is_named(given_, named):
    with pytest.raises(ValidationError, match=named):
        Settings(**given_)


def test_ten_equal_universes_split_into_128_and_32_and_always_the_same_way():
    scenarios = [*universes([16] * 10), Listed("other", "21", "search")]
    held_out = choose(HELD_OUT, scenarios)
    assert (len(choose(TRAIN, scenarios)), len(held_out)) == (128, 32)
    assert {scenario.universe for scenario in held_out} == {"30", "27"}


@given(st.lists(st.integers(1, 25), min_size=2, max_size=8))
def test_the_split_is_by_whole_universes_and_as_near_a_fifth_as_they_allow(sizes):
    scenarios = universes(sizes)
    train, held_out = choose(TRAIN, scenarios), choose(HELD_OUT, scenarios)
    assert len(train) + len(held_out) == len(scenarios)
    assert not {s.universe for s in train} & {s.universe for s in held_out}
    possible = [sum(c) for n in range(1, len(sizes)) for c in combinations(sizes, n)]
    fifth = sum(sizes) / 5
    assert abs(len(held_out) - fifth) == pytest.approx(min(abs(n - fifth) for n in possible))
    assert choose(HELD_OUT, scenarios[::-1]) == held_out[::-1]


def test_leaving_scenarios_out_moves_no_universe():
    everything = universes([10, 22, 15, 17, 16, 9, 23, 14, 18, 16])
    some = everything[7::3]
    expected = [s for s in some if s in choose(HELD_OUT, everything)]
    assert choose(HELD_OUT, some, population=everything) == expected


def test_one_universe_cannot_be_split():
    with pytest.raises(SourceError, match="two universes"):
        choose(TRAIN, universes([5]))


def test_a_users_list_is_applied_before_num_examples():
    lists = {"execution_v1/train": ["22-1", "21-2", "22-0"]}
    settings = Settings(scenario_split="execution_v1/train", split_lists=lists, num_examples=2)
    assert [s.id for s in choose(settings, universes([3, 3]))] == ["21-2", "22-0"]
