"""The words that carry a text's meaning, for matching texts without a model. Tuned for English."""

import re
import threading
import unicodedata
from functools import lru_cache

import snowballstemmer

# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_CJK = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"\d+(?:[.,]\d+)*|[{_CJK}]|[^\W\d_{_CJK}]{{2,}}")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[^a-z])|(?<=[。！？])|\n+")

_COMMON = """
about after also an and any are as at be because been before being between both but by can could
did do does each eg for from had has have he her his how ie if in into is it its may more most of
on one or other over she should so some such than that the their them then there these they this
those through to under was were what when where whether which while who whom why will with would
"""
# What a criterion says about the answer, as opposed to what it wants the answer to say.
_RUBRIC_TALK = """
answer response report reports states mentions identifies names gives notes explains says claims
describes includes provides lists cites specifies indicates correctly incorrectly wrongly
explicitly clearly approximately roughly
"""
_IGNORED = frozenset((_COMMON + _RUBRIC_TALK).split())

_stemmer = snowballstemmer.stemmer("english")
_stemmer_lock = threading.Lock()


def content_words(text: str) -> dict[str, str]:
    """Each word's stem, with the first spelling in which the text has it."""
    words: dict[str, str] = {}
    for word in _WORD.findall(unicodedata.normalize("NFKC", text)):
        if (lowered := word.casefold()) not in _IGNORED:
            words.setdefault(_stem(lowered), word)
    return words


def is_figure(stem: str) -> bool:
    return stem[0].isdigit()


def sentences(text: str) -> list[str]:
    return [stripped for part in _SENTENCE_END.split(text) if (stripped := part.strip())]


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    if is_figure(word):
        return word.replace(",", "")
    with _stemmer_lock:  # The stemmer keeps the word that it is working on.
        return str(_stemmer.stemWord(word))
