"""One message, and one exchange of a question and its replies, in any era's form."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from pipeline.exports.chatgpt.fields import Record, items, moment, record, records, string

ATTACHMENT_NOTE = "[The question came with an attached file, which is not included.]"

# Tuples, since a field from the export may be unhashable.
_PROSE = ("text", "multimodal_text", None)
_ASIDES = ("analysis", "commentary")


class Message:
    # An export holds millions, and most are asked only who sent them, and to whom.
    __slots__ = ("_text", "author", "id", "metadata", "raw", "recipient", "role")

    def __init__(self, id_: str, raw: Record) -> None:
        self.id = id_
        self.raw = raw
        self.author = record(raw.get("author"))
        self.metadata = record(raw.get("metadata"))
        self.role = self.author.get("role")
        self.recipient = string(raw.get("recipient")) or "all"
        self._text: str | None = None

    @property
    def tool(self) -> str:
        """The tool that the message calls or comes from, or ""."""
        if self.role == "tool":
            return string(self.author.get("name"))
        return "" if self.recipient == "all" else self.recipient

    @property
    def content(self) -> Record:
        return record(self.raw.get("content"))

    @property
    def text(self) -> str:
        if self._text is None:
            parts = filter(None, map(_text_of, items(self.content.get("parts"))))
            self._text = ("\n".join(parts) or string(self.content.get("text"))).strip()
        return self._text

    @property
    def created_at(self) -> datetime | None:
        return moment(self.raw.get("create_time"))

    @property
    def is_visible_prose(self) -> bool:
        return (
            self.recipient == "all"
            and not self.metadata.get("is_visually_hidden_from_conversation")
            and self.content.get("content_type") in _PROSE
        )

    @property
    def is_reply(self) -> bool:
        """Words for the user, as against thoughts, calls, stubs and remarks on progress."""
        return (
            self.role == "assistant"
            and self.is_visible_prose
            and self.raw.get("channel") not in _ASIDES
            and not self.metadata.get("is_thinking_preamble_message")
            and bool(self.text)
        )

    @property
    def is_cut_off(self) -> bool:
        ending = record(self.metadata.get("finish_details")).get("type")
        status = self.raw.get("status")
        return ending in ("interrupted", "max_tokens") or status in (
            "in_progress",
            "finished_partial_completion",
        )

    @property
    def has_attachment(self) -> bool:
        kinds = (part.get("content_type") for part in records(self.content.get("parts")))
        return bool(items(self.metadata.get("attachments"))) or "image_asset_pointer" in kinds


@dataclass
class Turn:
    question: Message
    # Everything up to the user's next message, hidden or not.
    messages: list[Message] = field(default_factory=list)

    @property
    def reply(self) -> Message | None:
        return next((message for message in reversed(self.messages) if message.is_reply), None)


def _text_of(part: Any) -> str:
    if isinstance(part, dict) and part.get("content_type") in ("audio_transcription", "text"):
        return string(part.get("text"))
    return string(part)
