"""Chat messages, in the dialects of OpenAI, Inspect and verifiers, as steps."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from adr_site.errors import InputError
from adr_site.files.values import read_nested, shown
from runs.imports.readers import fields
from runs.imports.readers.fields import Record
from runs.imports.readers.transcript import Turn

MAX_ERROR_CODE_LENGTH = 60
_KINDS = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant"}
# How the web tools, ours and the SDK's, report a failure to the model.
_TOOL_ERROR = re.compile(r"Error \[([\w-]{1,60})\]: ")


class Conversation:
    """Collects steps in order, and puts each tool result with its call."""

    def __init__(self) -> None:
        self.steps: list[Turn] = []
        self.calls: dict[str, Turn] = {}
        self._unanswered: dict[str, list[Turn]] = {}

    def say(self, kind: str, text: str, at: datetime | None = None) -> None:
        if text.strip():
            self.steps.append(Turn(kind, text, started_at=at))

    def call(self, call_id: str, name: str, arguments: Any, at: datetime | None = None) -> None:
        turn = Turn("call", "", name, fields.free_object(arguments), "pending", started_at=at)
        self.steps.append(turn)
        self.calls[call_id] = turn
        self._unanswered.setdefault(call_id, []).append(turn)

    def result(self, call_id: str, text: str, at: datetime | None = None, error: str = "") -> None:
        """Calls with no id are answered in order. A result with no call is a step of its own."""
        if not self._unanswered.get(call_id):
            self.call(call_id, "", None)
        turn = self._unanswered[call_id].pop(0)
        reported = _TOOL_ERROR.match(text)
        turn.text, turn.error_code = text, reported[1] if reported else error
        turn.state = "error" if turn.error_code else "ok"
        if at and turn.started_at and at >= turn.started_at:
            turn.seconds = (at - turn.started_at).total_seconds()

    def add(self, message: Record, at: datetime | None = None) -> None:
        role = fields.text(message, "role")
        said, thought = read_content(message.get("content"))
        if role == "tool":
            self._add_result(message, said, at)
            return
        if role not in _KINDS:
            raise InputError(f"a message has the unknown role {shown(role)}.")
        self.say("reasoning", thought or fields.text(message, "reasoning_content"), at)
        self.say(_KINDS[role], said, at)
        for call in _tool_calls(message):
            function = call.get("function")
            inner = function if isinstance(function, dict) else call
            name = fields.name(inner, fields.first_of(inner, "name", "function"))
            self.call(fields.text(call, "id"), name, inner.get("arguments"), at)

    def _add_result(self, message: Record, text: str, at: datetime | None) -> None:
        error = message.get("error")
        if isinstance(error, dict):
            text = text or fields.text(error, "message")
            error = fields.text(error, "type") or "error"
        code = str(error or "")[:MAX_ERROR_CODE_LENGTH]
        self.result(fields.text(message, "tool_call_id"), text, at, code)


def read_content(content: Any) -> tuple[str, str]:
    """What a message says, and its reasoning. An image or the like is only named."""
    if content is None or isinstance(content, str):
        return content or "", ""
    said, thought = [], []
    for block in fields.parts({"content": content}, "content"):
        kind = fields.text(block, "type") or "text"
        if kind in ("reasoning", "thinking"):
            readable = "" if block.get("redacted") else fields.text(block, kind)
            thought.append(readable or fields.text(block, "summary"))
        else:
            said.append(fields.text(block, "text") if kind.endswith("text") else f"[{kind}]")
    return "\n".join(said), "\n".join(thought)


def as_messages(record: Record, field: str, role: str) -> list[Record]:
    """A prompt or a completion, which is a list of messages or a plain text."""
    value = record.get(field)
    if isinstance(value, str):
        return [{"role": role, "content": value}]
    return fields.parts(record, field)


def question_in(messages: Iterable[Record]) -> str:
    """The last thing that a prompt's user says, since examples may come before it."""
    asked = [message for message in messages if message.get("role") == "user"]
    return read_content(asked[-1].get("content"))[0] if asked else ""


def last_reply(steps: Sequence[Turn]) -> str | None:
    return next((step.text for step in reversed(steps) if step.kind == "assistant"), None)


def without_answer(steps: Sequence[Turn], answer: str | None) -> list[Turn]:
    """The answer is shown apart, so the message that holds it is left out."""
    wanted = (answer or "").strip()
    holders = [step for step in steps if step.kind == "assistant" and step.text.strip() == wanted]
    return [step for step in steps if not holders or step is not holders[-1]]


def _tool_calls(message: Record) -> list[Record]:
    calls = message.get("tool_calls")
    # verifiers saves each call as JSON text.
    if isinstance(calls, list):
        calls = [read_nested(call, "tool_calls") for call in calls]
    return fields.parts({"tool_calls": calls}, "tool_calls")
