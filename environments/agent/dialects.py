"""The two APIs that a model can be asked through. Each request carries the whole conversation."""

import json
import re
import uuid
from collections.abc import Sequence
from typing import Any, Protocol

from environments.agent.turns import ToolCall, Turn
from environments.base import Json
from grading.model_client import BadReplyError, gpt_generation


class Dialect(Protocol):
    path: str

    def request(
        self, model: str, effort: str, items: list[Json], tools: Sequence[Json]
    ) -> Json: ...

    def read(self, reply: Json) -> Turn: ...

    def result(self, call: ToolCall, text: str) -> Json: ...


class Responses:
    path = "/responses"

    def __init__(self) -> None:
        self.asks_for_summaries = True

    def request(self, model: str, effort: str, items: list[Json], tools: Sequence[Json]) -> Json:
        # Strict mode would make the model fill in every optional field.
        offered = [{"type": "function", **_function(tool), "strict": False} for tool in tools]
        request = {"model": model, "input": items, "tools": offered, "store": False}
        reasoning = {"effort": effort} if effort else {}
        # Other models refuse these fields.
        if gpt_generation(model) >= (5, 0) or re.match(r"o\d", model):
            request["include"] = ["reasoning.encrypted_content"]
            reasoning |= {"summary": "auto"} if self.asks_for_summaries else {}
        return request | ({"reasoning": reasoning} if reasoning else {})

    def read(self, reply: Json) -> Turn:
        if reply.get("status") not in ("completed", "incomplete", None) or reply.get("error"):
            raise BadReplyError("the endpoint reports that it failed.")
        if not isinstance(reply.get("output"), list):
            raise BadReplyError("it holds no output.")
        texts, thoughts, calls, items = [], [], [], []
        for item in _objects(reply["output"]):
            if item.get("type") == "message":
                texts.append("".join(_texts(item.get("content"))))
            elif item.get("type") == "reasoning":
                thoughts += _texts(item.get("summary")) or _texts(item.get("content"))
            elif item.get("type") == "function_call":
                calls.append(_call(item.get("call_id"), item))
                item = item | {"call_id": calls[-1].id, **_repeated(calls[-1])}
            items.append(item)
        cut_short_by = ""
        if reply.get("status") == "incomplete":
            details = _object(reply.get("incomplete_details"))
            cut_short_by = str(details.get("reason") or "incomplete")
        return Turn("\n\n".join(texts), "\n\n".join(thoughts), calls, cut_short_by, items)

    def result(self, call: ToolCall, text: str) -> Json:
        return {"type": "function_call_output", "call_id": call.id, "output": text}


class Chat:
    path = "/chat/completions"

    def request(self, model: str, effort: str, items: list[Json], tools: Sequence[Json]) -> Json:
        offered = [{"type": "function", "function": _function(tool)} for tool in tools]
        request = {"model": model, "messages": items, "tools": offered}
        return request | ({"reasoning_effort": effort} if effort else {})

    def read(self, reply: Json) -> Turn:
        choice = next(iter(_objects(reply.get("choices"))), {})
        message, stop = choice.get("message"), choice.get("finish_reason")
        if not isinstance(message, dict) or stop == "error":
            raise BadReplyError("it holds no message.")
        text = "".join(_texts(message.get("content")) or _texts(message.get("refusal")))
        thoughts = _texts(message.get("reasoning_content")) or _texts(message.get("reasoning"))
        given = _objects(message.get("tool_calls"))
        calls = [_call(one.get("id"), _object(one.get("function"))) for one in given]
        # Fields that we do not know stay in: some endpoints need their reasoning back.
        item = {name: value for name, value in message.items() if value not in (None, [])}
        item |= {"role": "assistant", "content": text}
        item["tool_calls"] = [
            one | {"id": call.id, "type": "function", "function": _repeated(call)}
            for one, call in zip(given, calls, strict=True)
        ]
        cut_short_by = stop if stop in ("length", "content_filter") else ""
        return Turn(text, "\n\n".join(thoughts), calls, cut_short_by, [item])

    def result(self, call: ToolCall, text: str) -> Json:
        return {"role": "tool", "tool_call_id": call.id, "content": text}


def _function(tool: Json) -> Json:
    return {
        "name": tool["name"],
        "description": tool["description"],
        "parameters": tool["input_schema"],
    }


def _call(call_id: Any, function: Json) -> ToolCall:
    arguments = function.get("arguments") or ""
    return ToolCall(
        str(call_id or f"call_{uuid.uuid4().hex[:24]}"),
        str(function.get("name") or "unnamed"),
        arguments if isinstance(arguments, str) else json.dumps(arguments),
    )


def _repeated(call: ToolCall) -> Json:
    # Servers that parse earlier calls to fill a chat template refuse malformed ones.
    return {"name": call.name, "arguments": call.arguments if call.input else "{}"}


def _texts(content: Any) -> list[str]:
    """Content is a string, or a list of parts."""
    parts = [part.get("text") or part.get("refusal") for part in _objects(content)] or [content]
    return [part for part in parts if isinstance(part, str) and part]


def _objects(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}
