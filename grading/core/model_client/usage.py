"""A reply's token counts, and whether they show that the server read the whole prompt.

Ollama answers a prompt that does not fit by dropping its front, and says nothing. Only its count
of the prompt's tokens gives that away.
"""

import re
from dataclasses import dataclass
from typing import Any

from grading.core.model_client.errors import PromptCutError

# Each of these takes about a token at least, whichever the tokenizer.
_PIECE = re.compile(
    r"[A-Za-z\u00c0-\u024f\u0300-\u036f\u1e00-\u1eff'’]+"  # A word in Latin letters.
    r"|\d{1,3}"
    r"|[^\w\s](?=\s)"  # Closing punctuation.
    r"|[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]{1,3}"  # Chinese, Japanese and Korean.
    r"|[\u0370-\u1dff\u1f00-\u1fff]{1,8}"  # Other scripts, with their vowel signs.
)
# A short stretch that is repeated over and over may take very few tokens.
_REPEATED = re.compile(r"(.{1,8}?)\1{3,}", re.DOTALL)
_TOKENS_A_PIECE = 0.9
_BYTES_A_TOKEN = 6
# A gateway that has no tokenizer for a model guesses this, whatever the script.
_CHARACTERS_A_TOKEN = 4
# No server has a context window too small for this many.
_ALWAYS_FITS = 1024


@dataclass(frozen=True)
class Usage:
    # Cached tokens are among the input tokens.
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.cached_tokens + other.cached_tokens,
            self.output_tokens + other.output_tokens,
        )


def usage_of(reply: Any) -> Usage:
    """Reads both APIs' names for the counts."""
    return Usage(
        _count(reply, "prompt_tokens") or _count(reply, "input_tokens"),
        _count(reply, "prompt_tokens_details", "cached_tokens")
        or _count(reply, "input_tokens_details", "cached_tokens"),
        _count(reply, "completion_tokens") or _count(reply, "output_tokens"),
    )


def tokens_read(reply: Any) -> int:
    """The most that the reply's counts can mean, as some gateways count cached tokens apart."""
    usage = usage_of(reply)
    cached = max(usage.cached_tokens, _count(reply, "cache_read_input_tokens"))
    written = max(
        _count(reply, "cache_creation_input_tokens"),
        _count(reply, "prompt_tokens_details", "cache_write_tokens"),
    )
    return usage.input_tokens + cached + written


def fewest_tokens(text: str) -> int:
    """Fewer than any model would count, but for English over half, which is what a cut leaves."""
    pieces = _PIECE.subn("", _REPEATED.sub(r"\1", text))[1]
    return min(int(pieces * _TOKENS_A_PIECE), _rough_tokens(text))


def is_half_a_window(read: int) -> bool:
    """A cut leaves half of the window, which is a power of two, and a few tokens more."""
    return read >= _ALWAYS_FITS and (read // 8).bit_count() == 1


def require_text_read(model: str, read: int, text: str) -> None:
    suspicion = 1.25 if is_half_a_window(read) else 1
    # Most replies pass on the rough figure, which costs next to nothing.
    if 0 < read < suspicion * _rough_tokens(text):
        require_tokens_read(model, read, int(suspicion * fewest_tokens(text)))


def require_tokens_read(model: str, read: int, fewest: int) -> None:
    """`read` is 0 if the server counts nothing, and then there is no telling."""
    # A count that is too low even for a cut prompt is doubted, unless the prompt is far longer.
    worth_checking = _ALWAYS_FITS if read >= _ALWAYS_FITS else 2 * _ALWAYS_FITS
    if 0 < read < fewest and fewest > worth_checking:
        raise PromptCutError(
            f"The server cut the prompt to fit the context window of {model}: it read far fewer "
            "tokens than were sent. Give the model a longer context (on Ollama, with "
            "OLLAMA_CONTEXT_LENGTH)."
        )


def _rough_tokens(text: str) -> int:
    size = len(text.encode(errors="replace"))
    return min(size // _BYTES_A_TOKEN, len(text) // _CHARACTERS_A_TOKEN)


def _count(reply: Any, *path: str) -> int:
    value = reply
    for name in ("usage", *path):
        value = value.get(name) if isinstance(value, dict) else None
    return value if type(value) is int and 0 <= value < 10**8 else 0
