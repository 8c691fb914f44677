"""Whether two questions are nearly the same, and keys that find such pairs without trying all."""

import hashlib
import struct
from functools import lru_cache

from rapidfuzz import process
from rapidfuzz.distance import OSA

from tasks_app.words import words_of

_FILLER_WORDS = """
a about am an and any are as at be been but by can could d did do does for from give had has have
hello hi i if in is it its just know ll m me my of on or please re s so some tell thank thanks that
the there these this to us ve was we were would you your
"""
_FILLER = frozenset(_FILLER_WORDS.split())
_SHARED_WORDS = 0.8
# Questions that share 80% of their words share one of six three-word samples 98.6% of the time.
_SAMPLES, _SAMPLE_SIZE = 6, 3
_STEM_LENGTH = 5

Words = frozenset[str]


def telling_words(question: str) -> Words:
    words = frozenset(words_of(question))
    return words - _FILLER or words or frozenset([question.strip()])


def lookup_keys(words: Words) -> list[int]:
    """MinHash bands, after one key for the exact words."""
    least = [min(column) for column in zip(*map(_hashes, words), strict=True)]
    samples = [(start, least[start::_SAMPLES]) for start in range(_SAMPLES)]
    return [_key(repr(part)) for part in (sorted(words), *samples)]


def likeness(one: Words, other: Words) -> float:
    """The share of words in common, or 0 if that is too few to call them near-duplicates."""
    only_one, only_other = one - other, other - one
    # The same question about another year or model is another question.
    if _has_figure(only_one) and _has_figure(only_other):
        return 0
    common = len(one) - len(only_one)
    if _share(common + min(len(only_one), len(only_other), 3), one, other) < _SHARED_WORDS:
        return 0
    misspelt = sum(_is_misspelt(word, only_other) for word in only_one)
    share = _share(common + min(misspelt, len(only_other), 3), one, other)
    return share if share >= _SHARED_WORDS else 0


def _share(common: int, one: Words, other: Words) -> float:
    return common / (len(one) + len(other) - common)


def _has_figure(words: Words) -> bool:
    return not all(map(str.isalpha, words)) and any(map(str.isdigit, "".join(words)))


def _is_misspelt(word: str, others: Words) -> bool:
    return len(word) >= _STEM_LENGTH and bool(
        process.extractOne(word, others, scorer=OSA.distance, score_cutoff=1)
    )


@lru_cache(maxsize=20_000)
def _hashes(word: str) -> tuple[int, ...]:
    count = _SAMPLES * _SAMPLE_SIZE
    stem = word[:_STEM_LENGTH] if word.isalpha() else word
    return struct.unpack(f"<{count}I", hashlib.shake_128(stem.encode()).digest(4 * count))


def _key(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)
