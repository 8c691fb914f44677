"""The ways to read a text that may be JSON, a URL, HTML or Markdown, or several inside another."""

import html
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from urllib.parse import unquote

# JSON inside JSON doubles its backslashes, and a URL inside a URL turns % into %25.
_BACKSLASHES, _PERCENT = r"\\{1,16}", "%(?:25){0,3}"
_ESCAPE = re.compile(
    rf"{_BACKSLASHES}u(?P<high>[dD][89abAB][0-9a-fA-F]{{2}})"
    rf"{_BACKSLASHES}u(?P<low>[dD][c-fC-F][0-9a-fA-F]{{2}})|"
    rf"{_BACKSLASHES}(?P<code>u[0-9a-fA-F]{{4}}|x[0-9a-fA-F]{{2}})|"
    rf"{_BACKSLASHES}(?P<space>[bfnrt])|"
    rf"(?P<bytes>(?i:{_PERCENT}(?:[0-7][0-9a-f]|[c-f][0-9a-f](?:{_PERCENT}[89ab][0-9a-f]){{1,3}})))|"
    r"&(?:amp;){0,3}(?P<entity>#?\w{1,10};)"
)
_LINK_TARGET = re.compile(r"\]\([^()\s]{1,2000}\)")


@dataclass(frozen=True)
class Reading:
    text: str
    # From each of `places` in `text` on, the original is further along by the matching shift.
    places: tuple[int, ...] = ()
    shifts: tuple[int, ...] = ()

    def span_of(self, start: int, end: int) -> tuple[int, int]:
        """Where that part of `text` stands in the original."""
        return self._original(start), self._original(end)

    def _original(self, place: int) -> int:
        index = bisect_right(self.places, place)
        return place + (self.shifts[index - 1] if index else 0)


def readings_of(text: str) -> Iterator[Reading]:
    r"""As it stands comes first, since the \n of C:\nancy is no line break."""
    yield Reading(text)
    for reading in _reading(text, _ESCAPE, _meaning), _reading(text, _LINK_TARGET, lambda _: "]"):
        if reading.places:
            yield reading


def unescaped(text: str) -> str:
    return _ESCAPE.sub(_meaning, text)


def _reading(
    text: str, pattern: re.Pattern[str], meaning: Callable[[re.Match[str]], str]
) -> Reading:
    places: list[int] = []
    shifts: list[int] = []

    def replace(match: re.Match[str]) -> str:
        new = meaning(match)
        shifts.append((shifts[-1] if shifts else 0) + len(match[0]) - len(new))
        places.append(match.end() - shifts[-1])
        return new

    return Reading(pattern.sub(replace, text), tuple(places), tuple(shifts))


def _meaning(match: re.Match[str]) -> str:
    if match["high"]:
        return bytes.fromhex(match["high"] + match["low"]).decode("utf-16-be")
    if match["code"]:
        # Half of a pair cannot be stored.
        return chr(int(match["code"][1:], 16)).encode(errors="replace").decode().replace("\0", " ")
    if match["bytes"]:
        return unquote(re.sub("%(?:25)+(?=[0-9a-fA-F]{2})", "%", match["bytes"])).replace("\0", " ")
    return " " if match["space"] else html.unescape(f"&{match['entity']}")
