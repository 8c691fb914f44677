"""The conversations in a JSON file of any size, one at a time.

This rests on `raw_decode` over a refilled buffer. ijson's fast backend aborts on, or garbles, the
lone surrogates that real exports hold.
"""

import codecs
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from adr_site.errors import InputError
from pipeline.exports.chatgpt.results import Skip

MAX_CONVERSATION_CHARACTERS = 32_000_000
_CHUNK_BYTES = 1 << 20
_MAX_DEPTH = 1_000_000
_MAX_FIELDS = 1000
# A buffer that ends inside "-Infinity" or an escape fails this close to its end.
_LONGEST_TOKEN = 16

_NOT_SPACE = re.compile(r"[^ \t\r\n]")
_STRUCTURE = re.compile(r'["\[\]{},]')
_STRING_BODY = re.compile(r'(?:[^"\\]++|\\.)*+', re.DOTALL)


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


# Bytes that are not UTF-8 come from an editor that saved the file again.
codecs.register_error("as-windows-1252", _as_windows_1252)


def read_entries(read: Callable[[int], bytes], name: str) -> Iterator[Any]:
    """The items of an array or of {"conversations": [...]}, or objects that stand alone.

    An item that cannot be decoded comes out as the `Skip` that says why.
    """
    reader = _Reader(read, name)
    if not reader.peek():
        raise InputError(f"{name} is empty.")
    if reader.peek() not in "[{":
        raise InputError(f"{name} is not a ChatGPT export: it is neither a zip nor a JSON list.")
    while first := reader.peek():
        yield from _array(reader) if first == "[" else _object(reader)


def _array(reader: "_Reader") -> Iterator[Any]:
    for _ in reader.members("[", "]"):
        yield reader.value()


def _object(reader: "_Reader") -> Iterator[Any]:
    refusal = InputError(f"{reader.name} is not a ChatGPT export: it holds no conversations.")
    is_wrapper = False
    kept: dict[str, Any] = {}
    for _ in reader.members("{", "}"):
        key = reader.value()
        reader.take(":")
        if key == "conversations" and reader.peek() == "[":
            is_wrapper = True
            yield from _array(reader)
        elif len(kept) < _MAX_FIELDS:
            kept[str(key)] = reader.value()
        else:
            raise refusal
    if not is_wrapper and "mapping" not in kept:
        raise refusal
    if not is_wrapper:
        yield kept


class _Reader:
    def __init__(self, read: Callable[[int], bytes], name: str) -> None:
        self._read = read
        self.name = name
        self._decode_json = json.JSONDecoder(strict=False).raw_decode
        start = read(4)
        self._decoder = codecs.getincrementaldecoder(json.detect_encoding(start))("as-windows-1252")
        self._buffer = self._decoder.decode(start)
        self._at = 0
        self._discarded = 0

    def peek(self) -> str:
        """The next character that is not white space, or "" at the end."""
        while not (found := _NOT_SPACE.search(self._buffer, self._at)):
            self._at = len(self._buffer)
            if not self._refill():
                return ""
        self._at = found.start()
        return found[0]

    def take(self, expected: str) -> None:
        found = self.peek()
        if found != expected:
            raise self._damaged() if found else self._cut_short()
        self._at += 1

    def members(self, opening: str, closing: str) -> Iterator[None]:
        """Stop before each member of an array or an object, for the caller to read it."""
        self.take(opening)
        while self.peek() != closing:
            yield
            if self.peek() != closing:
                self.take(",")
        self.take(closing)

    def value(self) -> Any:
        self.peek()
        # A value that runs past the buffer's end is decoded twice, so few should.
        if len(self._buffer) - self._at < _CHUNK_BYTES // 2:
            self._refill()
        while True:
            try:
                value, end = self._decode_json(self._buffer, self._at)
            except json.JSONDecodeError as error:
                if not (error.msg.startswith("Unterminated") or self._is_near_end(error.pos)):
                    return self._pass_over(Skip.BROKEN)
                if len(self._buffer) - self._at > MAX_CONVERSATION_CHARACTERS:
                    return self._pass_over(Skip.TOO_LARGE)
                if not self._refill():
                    return self._pass_over(Skip.BROKEN)
            except (ValueError, RecursionError):
                return self._pass_over(Skip.BROKEN)
            else:
                # A number may go on in the next chunk.
                if not (self._is_near_end(end) and self._refill()):
                    self._at = end
                    return value

    def _is_near_end(self, position: int) -> bool:
        return position > len(self._buffer) - _LONGEST_TOKEN

    def _refill(self) -> bool:
        # Doubling keeps the repeated attempts at one long value linear in its length.
        waiting = len(self._buffer) - self._at
        data = self._read(max(_CHUNK_BYTES, min(waiting, MAX_CONVERSATION_CHARACTERS - waiting)))
        if data:
            self._discarded += self._at
            self._buffer = self._buffer[self._at :] + self._decoder.decode(data)
            self._at = 0
        return bool(data)

    def _pass_over(self, reason: Skip) -> Skip:
        """Find the end of a value by its brackets alone, keeping none of it."""
        start = self._discarded + self._at
        depth = 0
        while (token := self._next_structure(start)) not in ",]}" or depth:
            self._at += 1
            if token == '"':
                self._pass_over_string(start)
            depth += (token in "[{") - (token in "]}")
            if depth > _MAX_DEPTH:
                raise self._damaged()
        return reason

    def _next_structure(self, start: int) -> str:
        while not (found := _STRUCTURE.search(self._buffer, self._at)):
            self._at = len(self._buffer)
            if not self._refill():
                raise self._cut_short(start)
        self._at = found.start()
        return found[0]

    def _pass_over_string(self, start: int) -> None:
        while True:
            body = _STRING_BODY.match(self._buffer, self._at)
            assert body is not None
            self._at = body.end()
            if self._buffer.startswith('"', self._at):
                self._at += 1
                return
            if not self._refill():
                raise self._cut_short(start)

    def _damaged(self) -> InputError:
        position = self._discarded + self._at
        return InputError(f"{self.name} is damaged: its JSON breaks at character {position:,}.")

    def _cut_short(self, start: int | None = None) -> InputError:
        where = "" if start is None else f" that starts at character {start:,}"
        return InputError(
            f"{self.name} is truncated or damaged: it ends in the middle of a JSON value{where}. "
            "Download the export again."
        )
