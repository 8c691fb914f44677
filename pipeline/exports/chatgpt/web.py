"""Whether an answer used the web, and which pages it rests on.

`safe_urls`, the search button's hint and the name of the tool alone all turn up in chats that
never searched, so none of them counts.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pipeline.exports.chatgpt.fields import Record, record, records, string
from pipeline.exports.chatgpt.markers import BRACKET, without_tracking
from pipeline.exports.chatgpt.messages import Message, Turn

_WEB_TOOLS = ("browser", "web", "web.run", "web.search")
_FILE_TOOLS = ("myfiles_browser", "file_search")
_WEB_CALL = re.compile(
    r"""\b(?:search|mclick|click|open_url|open)\(|"(?:search_query|open|click)"\s*:\s*[\["{]\s*[^\s\]]"""
    r"|^(?:search|fast|slow|open)\|",
    re.MULTILINE,
)
_WEB_REFERENCE = re.compile(r"turn[0-9]+(?:search|news|view|fetch|academia|reddit|forum)[0-9]+")
_CITING_MARKUP = re.compile("\ue200[^\ue200\ue201]*+|<Cite\\b[^<>]*+|citeturn\\w++")
_SEARCHED = re.compile(r"Searched (?:[1-9][0-9]* (?:web)?sites?|the web)\b")
_LINK = re.compile(r"\]\((https?://(?:[^\s()]|\([^\s()]*+\))++)\)")
_ADDRESS = re.compile(r"https?://([^/?#\s]++)\S*+", re.IGNORECASE)
# Addresses of the user's own chats and files, which can hold their account's id.
_OWN_HOSTS = re.compile(r"(?:^|\.)(?:chatgpt\.com|chat\.openai\.com|oaiusercontent\.com)$")
_NOT_PAGES = ("file", "image", "entity", "client_defined_widget", "product")


def used_web(turn: Turn) -> bool:
    if any(_shows_web_use(message) for message in turn.messages):
        return True
    # Bracket markers cite uploads too, and the slim form may have nothing else to tell them by.
    reply = turn.reply
    return reply is not None and bool(BRACKET.search(reply.text)) and not _read_files(turn)


def is_web_call(message: Message) -> bool:
    if message.recipient == "web.search":
        return True
    return message.recipient in _WEB_TOOLS and bool(_WEB_CALL.search(message.text))


def sources_of(answer: Message, context: Sequence[Message] = ()) -> list[str]:
    """The pages that the answer cites. Failing that, those that were read, linked or found."""
    results = [entry for message in context for entry in _results(message)]
    cited = set(_references_in(answer.text))
    return (
        _addresses([*_cited(answer), *(e.get("url") for e in results if _name_of(e) in cited)])
        or _addresses([*map(_page_read, context), *_LINK.findall(answer.text)])
        or _addresses(url for message in context for url in _cited(message))
        or _addresses(entry.get("url") for entry in results)
    )


def cites_a_file(answer: Message) -> bool:
    return any(
        string(item.get("url")).startswith("file:") or item.get("type") == "file"
        for item in _references(answer)
    )


def _shows_web_use(message: Message) -> bool:
    if is_web_call(message) or any(_results(message)):
        return True
    if message.role == "tool":
        kind = message.content.get("content_type")
        return message.tool in _WEB_TOOLS and kind in ("tether_quote", "sonic_webpage")
    if message.role != "assistant":
        return False
    summaries = (string(item.get("summary")) for item in records(message.content.get("thoughts")))
    return (
        any(map(_address, _cited(message)))
        or any(_references_in(message.text))
        or any(map(_SEARCHED.match, summaries))
    )


def _read_files(turn: Turn) -> bool:
    return turn.question.has_attachment or any(
        message.tool.startswith(_FILE_TOOLS)
        or any("metadata" in citation for citation in records(message.metadata.get("citations")))
        for message in turn.messages
    )


def _references_in(text: str) -> Iterator[str]:
    if "turn" in text:
        for markup in _CITING_MARKUP.finditer(text):
            yield from _WEB_REFERENCE.findall(markup[0])


def _results(message: Message) -> Iterator[Record]:
    for group in records(message.metadata.get("search_result_groups")):
        yield from records(group.get("entries"))


def _name_of(result: Record) -> str:
    """What a marker calls this result."""
    id_ = record(result.get("ref_id"))
    return f"turn{id_.get('turn_index')}{id_.get('ref_type')}{id_.get('ref_index')}"


def _page_read(message: Message) -> Any:
    return message.content.get("url") if message.tool in _WEB_TOOLS else None


def _references(message: Message) -> Iterator[Record]:
    yield from (record(item.get("metadata")) for item in records(message.metadata.get("citations")))
    yield from records(message.metadata.get("content_references"))


def _cited(message: Message) -> Iterator[Any]:
    for reference in _references(message):
        if string(reference.get("type")).startswith(_NOT_PAGES):
            continue
        yield reference.get("url")
        for key in ("items", "sources", "fallback_items"):
            for item in records(reference.get(key)):
                yield item.get("url")
                yield from (site.get("url") for site in records(item.get("supporting_websites")))


def _addresses(values: Iterable[Any]) -> list[str]:
    distinct = dict.fromkeys(value for value in values if isinstance(value, str))
    return list(dict.fromkeys(filter(None, map(_address, distinct))))


def _address(value: Any) -> str:
    url = string(value).partition(":~:")[0].strip().removesuffix("#").replace(" ", "%20")
    match = _ADDRESS.fullmatch(url)
    return without_tracking(url) if match and not _OWN_HOSTS.search(match[1].lower()) else ""
