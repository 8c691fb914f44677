import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from environments.agent.dialects import Chat, Responses
from grading.core.model_client import BadReplyError

anything = st.recursive(
    st.none() | st.integers() | st.sampled_from(["", "text", "{}", '{"a": 1}', "{", "length"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("text"), inner),
    max_leaves=3,
)


def objects(**fields):
    return st.fixed_dictionaries({}, optional=fields) | anything


call = {"name": anything, "arguments": anything}
kinds = st.sampled_from(["message", "reasoning", "function_call"])
item = objects(type=kinds, content=anything, summary=anything, call_id=anything, **call)
tool_calls = st.lists(objects(id=anything, function=objects(**call)), max_size=2) | anything
message = objects(content=anything, reasoning=anything, tool_calls=tool_calls)
choice = objects(message=message, finish_reason=anything)


@pytest.mark.parametrize("dialect", [Chat(), Responses()])
@given(output=st.lists(item, max_size=3), choice=choice)
def test_any_reply_gives_a_well_formed_turn_or_is_asked_again(dialect, output, choice):
    with suppress(BadReplyError):
        turn = dialect.read({"output": output, "choices": [choice]})

        assert isinstance(turn.text + turn.reasoning + turn.cut_short_by, str)
        for one in turn.calls:
            assert json.dumps(one.id) in json.dumps(turn.items)
            assert one.name


def test_arguments_may_come_as_an_object_and_without_an_id():
    function = {"name": "web_search", "arguments": {"query": "Kessel"}}

    turn = Chat().read({"choices": [{"message": {"tool_calls": [{"function": function}] * 2}}]})

    assert [one.input for one in turn.calls] == [{"query": "Kessel"}] * 2
    assert len({one.id for one in turn.calls}) == 2


def test_a_refusal_is_the_models_answer():
    output = [{"type": "message", "content": [{"type": "refusal", "refusal": "I cannot."}]}]

    assert Responses().read({"output": output}).text == "I cannot."
    assert Chat().read({"choices": [{"message": {"refusal": "I cannot."}}]}).text == "I cannot."
