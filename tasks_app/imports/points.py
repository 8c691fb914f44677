"""Points that read well one by one, but not side by side."""

import re
from collections.abc import Iterable
from typing import Any

from adr_site.errors import InputError
from adr_site.files.values import read_number

_DOT_THEN_THREE = re.compile(r"[+\-−–]?[1-9]\d{0,2}\.\d{3}")


class Notation:
    """How one file writes its numbers, which decides whether 1.200 can be trusted."""

    def __init__(self) -> None:
        # By the way of writing, the place and the text of its first use.
        self._first: dict[str, tuple[str, str]] = {}

    def see(self, place: str, points: Iterable[Any]) -> None:
        for text in (value.strip() for value in points if isinstance(value, str)):
            self._first.setdefault(_way_of(text), (place, text))

    def doubt(self) -> tuple[str, str] | None:
        """The place of a dot that may stand between thousands, and the complaint."""
        ways = self._first.keys()
        if "unclear" not in ways or not ("comma" in ways or ways == {"unclear", "whole"}):
            return None
        place, text = self._first["unclear"]
        whole = text.replace(".", "")
        return place, f"points {text!r} could be {whole} or {text}0. Write it in one of those ways."


def require_one_unit(points: Iterable[Any]) -> None:
    """Beside 60%, which is 0.6, a bare 40 would outweigh it 67 times."""
    given = list(points)
    shares = [value for value in given if str(value).strip().endswith(("%", "％"))]
    for value in given if shares else ():
        if not str(value).strip().endswith(("%", "％")) and abs(read_number(value, "points")) >= 1:
            raise InputError(
                f"the rubric has points of both {shares[0]} and {value}. "
                "Write all of them with a percent sign, or none."
            )


def _way_of(text: str) -> str:
    if _DOT_THEN_THREE.fullmatch(text):
        return "unclear"
    return "comma" if "," in text else "dot" if "." in text else "whole"
