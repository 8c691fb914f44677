"""A scripted agent model, on both of OpenAI's APIs. It shares its server with the scripted judge.

    agent = FakeAgent(fake_openai)
    agent.script = [call("web_search", query="Kessel"), say("It opened in 1931.")]

The script has a turn for each reply of an episode, and its last turn repeats. It may also be a
function of `Asked` that gives a turn, or a `Reply` to be sent as it is.
"""

import json
from dataclasses import dataclass

from tests.support.fake_openai import error_reply
from tests.support.scripted_server import Reply

INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 1000, 400, 50
# The scripted judge pays 0.8 for this under the rubric of tests.support.tasks.
ANSWER = "States that the bridge opened in 1931. Names Ostrava Steel as the builder."


@dataclass(frozen=True)
class Turn:
    text: str = ""
    # Each is a tool's name and its arguments, as the text that the model writes.
    calls: tuple = ()
    reasoning: str = ""
    is_cut_short: bool = False


def say(text, reasoning=""):
    return Turn(text, reasoning=reasoning)


def call(name, reasoning="", **arguments):
    return Turn(calls=((name, json.dumps(arguments)),), reasoning=reasoning)


SEARCH = call("web_search", "I should search first.", query="Kessel bridge")
FETCH = call("web_fetch", url="https://news.example/kessel", prompt="When did it open?")


@dataclass(frozen=True)
class Asked:
    api: str
    prompt: str
    # Counted from 0.
    turn: int
    results: list
    body: dict


class FakeAgent:
    def __init__(self, server):
        self.script = [SEARCH, FETCH, say(ANSWER)]
        self.has_responses = True
        self.asked = []
        server.intercept = self.respond

    def respond(self, request):
        """None for a request to the judge, which is given no tools."""
        if "tools" not in request.json:
            return None
        is_chat = request.path.endswith("/chat/completions")
        if not is_chat and not self.has_responses:
            return Reply({"detail": "Not Found"}, 404)
        try:
            asked = (_read_chat if is_chat else _read_responses)(request.json)
        except (AssertionError, KeyError, ValueError) as error:
            return error_reply(400, "invalid_request_error", f"A malformed request: {error!r}")
        self.asked.append(asked)
        script = self.script
        turn = script(asked) if callable(script) else script[min(asked.turn, len(script) - 1)]
        if not isinstance(turn, Turn):
            return turn
        return Reply((_chat_reply if is_chat else _responses_reply)(turn, asked.turn))


def _read_responses(body):
    items = body["input"]
    assert all(tool["name"] and tool["parameters"] for tool in body["tools"])
    calls = [item for item in items if item.get("type") == "function_call"]
    outputs = [item for item in items if item.get("type") == "function_call_output"]
    ids = [item["call_id"] for item in calls]
    assert ids == [item["call_id"] for item in outputs], "every call needs its result"
    assert all(isinstance(json.loads(item["arguments"]), dict) for item in calls)
    turn = len({call_id.split("_")[1] for call_id in ids})
    return Asked("responses", items[0]["content"], turn, [o["output"] for o in outputs], body)


def _read_chat(body):
    messages = body["messages"]
    assert all(tool["function"]["name"] for tool in body["tools"])
    calls = [one for message in messages for one in message.get("tool_calls", ())]
    outputs = [message for message in messages if message["role"] == "tool"]
    ids = [one["id"] for one in calls]
    assert ids == [message["tool_call_id"] for message in outputs], "every call needs its result"
    assert all(isinstance(json.loads(one["function"]["arguments"]), dict) for one in calls)
    turn = sum(message["role"] == "assistant" for message in messages)
    return Asked("chat", messages[0]["content"], turn, [o["content"] for o in outputs], body)


def _responses_reply(turn, number):
    output = []
    if turn.reasoning:
        summary = [{"type": "summary_text", "text": turn.reasoning}]
        output.append({"type": "reasoning", "summary": summary, "encrypted_content": "sealed"})
    if turn.text:
        content = [{"type": "output_text", "text": turn.text, "annotations": []}]
        output.append({"type": "message", "role": "assistant", "content": content})
    output += [
        {"type": "function_call", "call_id": f"call_{number}_{i}", "name": name, "arguments": text}
        for i, (name, text) in enumerate(turn.calls)
    ]
    return {
        "status": "incomplete" if turn.is_cut_short else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if turn.is_cut_short else None,
        "output": output,
        "usage": {
            "input_tokens": INPUT_TOKENS,
            "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
            "output_tokens": OUTPUT_TOKENS,
        },
    }


def _chat_reply(turn, number):
    message = {"role": "assistant", "content": turn.text or None}
    if turn.reasoning:
        message["reasoning_content"] = turn.reasoning
    if turn.calls:
        message["tool_calls"] = [
            {
                "id": f"call_{number}_{i}",
                "type": "function",
                "function": {"name": name, "arguments": text},
            }
            for i, (name, text) in enumerate(turn.calls)
        ]
    stop = "length" if turn.is_cut_short else "tool_calls" if turn.calls else "stop"
    return {
        "choices": [{"message": message, "finish_reason": stop}],
        "usage": {
            "prompt_tokens": INPUT_TOKENS,
            "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
            "completion_tokens": OUTPUT_TOKENS,
        },
    }
