"""Text as words, for comparing and searching it."""

import re
import unicodedata

# These scripts put no spaces between words, so each character counts as one.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
# Accents and the vowel signs of Indic scripts, which \w leaves out.
_MARKS = "\u0300-\u036f\u0900-\u0963\u0966-\u0dff"
WORD = rf"[{_UNSPACED}]|(?:[^\W_{_UNSPACED}]+|[{_MARKS}])+"

_WORD = re.compile(WORD)
_ACCENT = re.compile("[\u0300-\u036f]")


def folded(text: str) -> str:
    """Without case or accents."""
    if text.isascii():
        return text.lower()
    bare = _ACCENT.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare)


def plain(text: str) -> str:
    """The same however a program has spaced, composed or capitalised the text."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def words_of(text: str) -> list[str]:
    return _WORD.findall(folded(text))
