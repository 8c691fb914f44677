"""Questions and sources in the shapes that other teams give them."""

import re
from collections.abc import Iterator
from typing import Any

from adr_site.errors import InputError
from adr_site.files.columns import plain_name
from adr_site.files.reading import Row
from adr_site.files.values import is_missing, read_nested, read_text, shown
from adr_site.links import find_urls

_MARKDOWN_LINK = re.compile(r"\s*\[[^\[\]]*\]\(.+\)\s*")
# With no sentence around it, a last "." or "?" is its own.
_LONE_URL = re.compile(r"https?://\S*[^\s,;]")


def read_question(row: Row) -> str:
    """A prompt may be a list of chat messages."""
    value = row.values["question"]
    if plain_name(row.headers["question"]) != "question" and re.match(
        r"\s*\[\s*\{\s*['\"](?:role|content)['\"]", str(value)
    ):
        value = read_nested(value, "question")
    if isinstance(value, int | float):
        raise InputError(f"question must be text, not {shown(value)}.")
    if not isinstance(value, list) or not all(isinstance(one, dict) for one in value):
        return read_text(row.values, "question")
    turns = [(message.get("role", "user"), _message_text(message)) for message in value]
    if len(turns) == 1:
        return turns[0][1]
    return "\n\n".join(f"{str(role).capitalize()}: {text}" for role, text in turns)


def _message_text(message: dict[str, Any]) -> str:
    parts = message.get("content")
    if isinstance(parts, list) and all(isinstance(part, dict) for part in parts):
        return "\n".join(read_text(part, "text", required=True) for part in parts)
    return read_text(message, "content", required=True)


def read_sources(value: Any) -> Iterator[str]:
    """A line with no address, such as a book's title, is a source as it stands."""
    if is_missing(value):
        return
    if isinstance(value, str) and not re.match(r"""\s*\[\s*["'{\]](?![^\[\]]*\]\()""", value):
        for line in filter(None, map(str.strip, value.splitlines())):
            urls = dict.fromkeys(find_urls(line))
            is_alone = len(urls) == 1 and _LONE_URL.fullmatch(line)
            yield from [line] if is_alone or not urls else urls
        return
    items = read_nested(value, "sources")
    for item in items if isinstance(items, list) else [items]:
        source = item.get("url") if isinstance(item, dict) else item
        if not isinstance(source, str):
            raise InputError(f"sources must be a list of URLs, not hold {shown(item)}.")
        linked = find_urls(source) if _MARKDOWN_LINK.fullmatch(source) else []
        yield from dict.fromkeys(linked) or [source]
