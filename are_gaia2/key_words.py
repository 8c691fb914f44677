"""The stricter check of free text: no model, only the words that the oracle's text turns on."""

import re
import unicodedata
from decimal import Decimal
from typing import Literal

# An answer is a turn's only action. A report follows other actions. Writing is an email or such.
Kind = Literal["answer", "report", "writing"]

SHORT_ANSWER_WORDS = 4
WORD = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?|[^\W\d_]+")
_COMMON = """a an and are as at be by for from has have i in is it of on or that the this to was
we were will with you your"""
COMMON = frozenset(_COMMON.split())


def holds_key_words(text: str, oracle: str, kind: Kind) -> bool:
    if kind == "report" or not oracle.strip():
        return True
    # Listing every possible answer must not pay.
    if len(text) > 400 + 4 * len(oracle):
        return False
    given, wanted = _words(text), _words(oracle)
    wanted = wanted - COMMON or wanted
    numbers = {word for word in wanted if word[0].isdecimal()}
    if kind == "writing":
        return numbers <= given and (not wanted or bool(wanted & given))
    if sum(word[0].isdecimal() for word in given) > len(numbers) + 3:
        return False
    if len(wanted) <= SHORT_ANSWER_WORDS:
        return wanted <= given
    return (numbers | _names(oracle)) <= given and 2 * len(wanted & given) >= len(wanted)


def _words(text: str) -> set[str]:
    """Whole words without case or accents, and numbers by value."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    plain = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return {
        f"{Decimal(word.replace(',', '')).normalize():f}" if word[0].isdecimal() else word
        for word in WORD.findall(plain)
    }


def _names(text: str) -> set[str]:
    """Capitalised words that do not begin a sentence."""
    inside = re.findall(r"(?<=[\w,;] )[^\W\d_]+", text)
    return _words(" ".join(word for word in inside if word[0].isupper())) - COMMON
