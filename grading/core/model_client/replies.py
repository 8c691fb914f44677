"""Reading a reply: whether it is whole, what it says, and the JSON object that was asked for."""

import json
import re
from collections import deque
from typing import Any

from adr_site.errors import InputError
from adr_site.text import parse_json, shorten
from grading.core.model_client.errors import BadReplyError
from grading.core.reasoning import split_reasoning

# Finish reasons. Some servers give none, and gateways pass on those of other APIs.
_WHOLE = {
    *("", "stop", "tool_calls", "function_call", "tool_call", "tool_use"),
    *("eos", "eos_token", "end_turn", "stop_sequence", "complete", "completed"),
}
_LIMITS = {
    *("length", "max_tokens", "max_output_tokens", "model_length", "repetition"),
    *("model_context_window_exceeded", "incomplete"),
    *("content_filter", "refusal", "safety", "recitation", "prohibited_content", "sensitive"),
}
_THOUGHTS = ("thinking", "reasoning", "reasoning_text")

_OBJECT_START = re.compile(r'\{(?=\s*")')
_FENCE_START = re.compile(r"(?:`{3,}|~{3,})[ \t]*\w*\s*\Z")
_MOST_OBJECTS = 200
_FENCE_CHARACTERS = 200


def cut_short_by(finish_reason: Any) -> str:
    """The limit or filter that ended a reply, or "" if it is whole.

    Any other reason, such as `abort`, is the server's fault and not the model's.
    """
    reason = str(finish_reason or "").lower()
    if reason not in _WHOLE | _LIMITS:
        raise BadReplyError(f"it was interrupted ({shorten(reason, 60)}).")
    return reason if reason in _LIMITS else ""


def texts_in(content: Any, *, thoughts: bool = False) -> list[str]:
    """Content is a string, or a list of parts, of which some may be the model's thoughts."""
    if not isinstance(content, list):
        return [content] if content and isinstance(content, str) and not thoughts else []
    parts = [part for part in content if isinstance(part, dict)]
    wanted = [part for part in parts if (part.get("type") in _THOUGHTS) == thoughts]
    given = (part.get("text") or part.get("refusal") or part.get("thinking") for part in wanted)
    return [text for one in given for text in texts_in(one)]


def chat_text(reply: dict[str, Any]) -> str:
    """A whole reply's text, with any reasoning that the server left in it."""
    try:
        choice = reply["choices"][0]
        content, stop = choice["message"].get("content"), choice.get("finish_reason")
    except (AttributeError, LookupError, TypeError):
        raise BadReplyError("it holds no message.") from None
    if limit := cut_short_by(stop):
        raise BadReplyError(f"it was cut short ({limit}).")
    if not (text := "".join(texts_in(content))).strip():
        raise BadReplyError("it is empty, or a refusal.")
    return text


def without_reasoning(text: str) -> str:
    if not (answer := split_reasoning(text).answer):
        raise BadReplyError("it is all reasoning.")
    return answer


def object_schema(properties: dict[str, Any]) -> dict[str, Any]:
    """The JSON schema of an object with exactly these properties, in this order."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def json_reply_format(name: str, properties: dict[str, Any]) -> dict[str, Any]:
    """A `response_format` that asks for such an object."""
    schema = object_schema(properties)
    return {"type": "json_schema", "json_schema": {"name": name, "strict": True, "schema": schema}}


def read_json_object(text: str, material: str) -> dict[str, Any]:
    """The object that ends a reply, bare or in a code fence, and perhaps after reasoning.

    One that is merely quoted does not count. `material` is what the model could be quoting.
    """
    text = text.rstrip().rstrip("`~").rstrip()
    start = _start_of_last_object(text)
    try:
        value: dict[str, Any] = parse_json(text[start:].encode())
    except InputError:
        raise BadReplyError("it is not JSON.") from None
    # The object is left out of the split, since its strings may quote a tag.
    before, brace, after = split_reasoning(text[:start] + "{").answer.rpartition("{")
    if after or not brace:
        raise BadReplyError("it is all reasoning.")
    fence = _FENCE_START.search(before, max(0, len(before) - _FENCE_CHARACTERS))
    prose = before[: fence.start()] if fence else before
    if prose.strip():
        stands_alone = (fence or prose.rstrip(" \t").endswith("\n")) and "{" not in prose
        if not stands_alone or all(f'"{name}"' in material for name in value):
            raise BadReplyError("it is not JSON, and may only be quoting some.")
    return value


def _start_of_last_object(text: str) -> int:
    decoder = json.JSONDecoder()
    first = text.find("{")
    last = deque((found.start() for found in _OBJECT_START.finditer(text)), _MOST_OBJECTS)
    for start in [first, *reversed(last)] if first >= 0 else ():
        try:
            if decoder.raw_decode(text, start)[1] == len(text):
                return start
        except (ValueError, RecursionError):
            continue
    raise BadReplyError("it is not JSON.")
