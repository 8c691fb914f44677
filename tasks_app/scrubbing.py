"""Removing passages from text, knowing them only by a keyed hash.

Only letters and digits are compared, so a passage is found in any case, across a line break, with
Markdown inside it and in a URL. It must start and end at the edge of a word.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

from tasks_app.content import Content
from tasks_app.words import WORD, folded

REDACTED = "[redacted]"

_PIECE = re.compile(rf"%[0-7][0-9A-F]|({re.escape(REDACTED)}|{WORD})")
# Removing the name Will must not remove every "will".
_NAMES_THAT_ARE_WORDS = re.compile(
    "Art|Bill|Brown|Chase|Cook|Dawn|Day|Faith|Frank|Grace|Grant|Green|Hope|Joy|King|Long|Mark|Max|"
    "May|Page|Park|Price|Ray|Rich|Rose|Summer|White|Will|Young"
)


class Trace(NamedTuple):
    """What is kept of a passage: enough to know it again, and too little to read it."""

    digest: str
    letters: int
    # How many symbols stand before and after its letters, like the + of a phone number.
    before: int
    after: int
    spares_lower_case: bool


def trace_of(passage: str, key: bytes) -> Trace | None:
    """None for a passage with no letter or digit of its own."""
    passage = passage.strip()
    words = _words(passage)
    if all(word[0] == REDACTED for word in words):
        return None
    letters = "".join(folded(word[0]) for word in words)
    before, after = words[0].start(), len(passage) - words[-1].end()
    is_also_a_word = bool(_NAMES_THAT_ARE_WORDS.fullmatch(passage))
    return Trace(_digest(letters, key), len(letters), before, after, is_also_a_word)


class Scrubber:
    """A function from text to redacted text. `steps` holds each redaction's traces, in order."""

    def __init__(self, steps: Iterable[Iterable[Trace]], key: bytes) -> None:
        self._steps = [{trace.digest: trace for trace in step} for step in steps]
        self._key = key

    def __call__(self, text: str) -> str:
        for traces in self._steps:
            text = _without(text, sorted(self._spans(text, traces)))
        return text

    def content(self, content: Content) -> Content:
        if not self._steps:
            return content
        return replace(
            content,
            question=self(content.question),
            reference_answer=self(content.reference_answer),
            sources=tuple(map(self, content.sources)),
            rubric=tuple(
                replace(item, wording=self(item.wording), support=self(item.support))
                for item in content.rubric
            ),
        )

    def _spans(self, text: str, traces: dict[str, Trace]) -> Iterator[tuple[int, int]]:
        words = _words(text)
        parts = [folded(word[0]) for word in words]
        letters = "".join(parts)
        offsets = list(accumulate(map(len, parts), initial=0))
        word_ending_at = dict(zip(offsets[1:], words, strict=True))
        for length in {trace.letters for trace in traces.values()}:
            for offset, first in zip(offsets, words, strict=False):
                last = word_ending_at.get(offset + length)
                window = letters[offset : offset + length]
                trace = traces.get(_digest(window, self._key)) if last else None
                if last and trace and not (trace.spares_lower_case and first[0].islower()):
                    yield _with_symbols(text, first.start(), last.end(), trace)


def _words(text: str) -> list[re.Match[str]]:
    return [piece for piece in _PIECE.finditer(text) if piece[1]]


def _digest(letters: str, key: bytes) -> str:
    return hashlib.blake2b(letters.encode(), key=key, digest_size=16).hexdigest()


def _with_symbols(text: str, start: int, end: int, trace: Trace) -> tuple[int, int]:
    before = re.findall(r"[^\w\s\[\]]*\Z", text[max(0, start - trace.before) : start])[0]
    after = re.findall(r"\A[^\w\s\[\]]*", text[end : end + trace.after])[0]
    return start - len(before), end + len(after)


def _without(text: str, spans: Sequence[tuple[int, int]]) -> str:
    parts, position = [], 0
    for start, end in spans:
        if start >= position:
            parts += [text[position:start], REDACTED]
        position = max(position, end)
    return "".join(parts) + text[position:]
