"""What models cost, in US dollars for a million tokens."""

import re
from dataclasses import dataclass

from adr_site.errors import InputError
from adr_site.text import shorten

_NUMBER = r"\s*\$?(\d{1,6}(?:[.,]\d*)?|[.,]\d+)\s*"
_GIVEN = re.compile(f"{_NUMBER}(?:/{_NUMBER})?/{_NUMBER}")
_SNAPSHOT_DATE = re.compile(r"-\d{4}-\d\d-\d\d$")


@dataclass(frozen=True)
class Price:
    input: float
    cached: float
    output: float

    def dollars(self, input_tokens: int, cached_tokens: int, output_tokens: int) -> float:
        """Cached tokens are among the input tokens."""
        cached_tokens = min(cached_tokens, input_tokens)
        fresh = (input_tokens - cached_tokens) * self.input
        return (fresh + cached_tokens * self.cached + output_tokens * self.output) / 1e6


_LIST_PRICES = {
    # Retired. Its price is kept for the cost of runs that it judged.
    "gpt-5-mini": Price(0.25, 0.025, 2),
    "gpt-6-luna": Price(0.10, 0.01, 0.50),
    "gpt-6.1-terra": Price(1, 0.05, 5),
}


def list_price(model: str) -> Price | None:
    return _LIST_PRICES.get(_SNAPSHOT_DATE.sub("", model))


def read_price(text: str) -> Price:
    match = _GIVEN.fullmatch(text)
    if match is None:
        raise InputError(
            "A price is dollars for a million tokens, as INPUT/OUTPUT or INPUT/CACHED/OUTPUT, "
            f"such as 1/5. It cannot be {shorten(text, 40)!r}."
        )
    return Price(*(float((part or match[1]).replace(",", ".")) for part in match.groups()))


def in_dollars(amount: float) -> str:
    """With enough places that a small cost does not read as nothing."""
    if 0 < amount < 0.0001:
        return "under $0.0001"
    return f"${amount:.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"
