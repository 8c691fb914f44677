"""Finding a quoted passage in the text that it was taken from."""

import re

from tasks_app.words import WORD, folded

# A link's address is skipped, since a model quotes the words that a reader sees.
_PIECE = re.compile(rf"\]\((?:[^()\s]|\([^()\s]*\))*\)|(\d+(?:[.,]\d+)*|{WORD})")
_ELLIPSIS = re.compile(r"\.{3}|…")
_LONGEST_OMISSION_WORDS = 60
_SIGNS_BEFORE, _SIGNS_AFTER = "$€£¥−", "%"


class Passages:
    """Whole words are compared in order, whatever their case, accents, quotes and Markdown."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._places = _pieces(text)
        self._words = [folded(place[0]) for place in self._places]

    def find(self, quote: str) -> str:
        """The passage as the text spells it, with any words that the quote left out, or ""."""
        parts = [[folded(word[0]) for word in _pieces(part)] for part in _ELLIPSIS.split(quote)]
        first, *others = [part for part in parts if part] or [[]]
        for start in self._starts(first, 0, len(self._words)) if first else ():
            if end := self._end(start + len(first), others):
                return quote.strip() if quote.strip() in self._text else self._between(start, end)
        return ""

    def _starts(self, part: list[str], earliest: int, latest: int) -> list[int]:
        places = range(earliest, min(latest, len(self._words) - len(part)) + 1)
        words = self._words
        return [at for at in places if words[at] == part[0] and words[at : at + len(part)] == part]

    def _end(self, position: int, parts: list[list[str]]) -> int | None:
        for part in parts:
            starts = self._starts(part, position, position + _LONGEST_OMISSION_WORDS)
            if not starts:
                return None
            position = starts[0] + len(part)
        return position

    def _between(self, first_word: int, end_word: int) -> str:
        start, end = self._places[first_word].start(), self._places[end_word - 1].end()
        start -= start > 0 and self._text[start - 1] in _SIGNS_BEFORE
        end += self._text.startswith(_SIGNS_AFTER, end)
        return self._text[start:end]


def _pieces(text: str) -> list[re.Match[str]]:
    return [piece for piece in _PIECE.finditer(text) if piece[1]]
