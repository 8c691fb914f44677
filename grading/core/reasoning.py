"""Telling a model's answer from the reasoning that some servers leave in the same text."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

_TAG = re.compile(r"<(/?)(?:seed:)?think(?:ing)?>|\[(/?)THINK\]|◁(/?)think▷")
_FENCE = re.compile(r"[ \t>]*(`{3,}(?=[^`]*$)|~{3,})(.*)")
_INDENTED = re.compile(r"(?: {4}|\t)(?![ \t]*(?:[-*+]|\d+[.)]) )")
_BACKTICKS = re.compile(r"`+")
# What stands before and after a tag that is a word in a sentence, perhaps quoted or in bold.
_SENTENCE_BEGUN = re.compile(r"\w,? [\"'“(*]*\Z")
_SENTENCE_GOES_ON = re.compile(r"[\"'”)*]{0,4}(?: [a-z]|[.,;…]|</)")

Span = tuple[int, int]


class Parts(NamedTuple):
    reasoning: str
    answer: str


def split_reasoning(text: str) -> Parts:
    """Take `<think>…</think>` out of a reply. A text with no reasoning is returned as it is.

    A chat template may have written the opening tag, so a closing one is enough. A reply that
    was cut off while thinking has no answer. A tag that is quoted as code is only text, as are
    those that a sentence names: "between <think> and </think> tags".
    """
    tags = _real_tags(text)
    closing = [tag for tag in tags if _closes(tag)]
    done = closing[-1].end() if closing else 0
    unclosed = (tag for tag in tags if tag.start() >= done and _leads(text, tag, done))
    cut = next((tag.start() for tag in unclosed), len(text))
    if not closing and cut == len(text):
        return Parts("", text)
    begun = tags[0].start() if closing and not _closes(tags[0]) else 0
    thoughts = (_TAG.sub("\n\n", part) for part in (text[begun:done], text[cut:]))
    return Parts(_joined(*thoughts), _joined(text[:begun], text[done:cut]))


def _real_tags(text: str) -> list[re.Match[str]]:
    tags = list(_TAG.finditer(text))
    if not tags:
        return tags
    edges = [edge for span in _code(text) for edge in span]
    outside_code = (tag for tag in tags if bisect_right(edges, tag.start()) % 2 == 0)
    real = list(_not_named(text, outside_code))
    opens_reply = not _closes(tags[0]) and not text[: tags[0].start()].strip()
    if opens_reply and tags[0] in real and not any(map(_closes, real)):
        # A stray backtick in the reasoning has made its end look like code.
        return [tags[0], *[tag for tag in tags if _closes(tag)][:1]]
    return real


def _not_named(text: str, tags: Iterator[re.Match[str]]) -> Iterator[re.Match[str]]:
    """A closing tag may end reasoning anywhere, so it is a word only if its opening tag is one."""
    is_opened_in_words = False
    for tag in tags:
        begun = _SENTENCE_BEGUN.search(text, max(0, tag.start() - 8), tag.start())
        may_be_word = is_opened_in_words if _closes(tag) else begun
        is_word = bool(may_be_word and _SENTENCE_GOES_ON.match(text, tag.end()))
        is_opened_in_words = is_word and not _closes(tag)
        if not is_word:
            yield tag


def _closes(tag: re.Match[str]) -> bool:
    return "/" in tag.group()


def _leads(text: str, tag: re.Match[str], start: int) -> bool:
    """Whether it starts a line. In the middle of a sentence, a lone tag is being talked about."""
    before = text[max(start, tag.start() - 8) : tag.start()].rstrip(" \t")
    return not before or before.endswith("\n")


def _joined(*parts: str) -> str:
    return "\n\n".join(filter(None, (part.strip() for part in parts)))


def _code(text: str) -> Iterator[Span]:
    """Markdown's code, in order. A fence that is never closed is not taken for code."""
    fence, opened, end, may_indent = "", 0, 0, False
    for line in text.splitlines(keepends=True):
        start, end = end, end + len(line)
        found = _FENCE.match(line)
        if fence:
            if found and found[1].startswith(fence) and not found[2].strip():
                fence = ""
                yield opened, end
        elif found:
            fence, opened = found[1], start
        elif may_indent and _INDENTED.match(line):
            yield start, end
            continue
        else:
            yield from _code_in_line(line, start)
        may_indent = not line.strip()


def _code_in_line(line: str, offset: int) -> Iterator[Span]:
    runs = list(_BACKTICKS.finditer(line))
    last = {run.group(): run for run in runs}
    opening = None
    for run in runs:
        if opening is None:
            opening = None if last[run.group()] is run else run
        elif run.group() == opening.group():
            yield offset + opening.start(), offset + run.end()
            opening = None
