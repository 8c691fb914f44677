"""Calls to an OpenAI-compatible endpoint, over one connection pool for each event loop."""

import asyncio
import json
import re
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import urlsplit

from django.conf import settings

from adr_site.errors import InputError, UnavailableError
from adr_site.loops import once_per_loop
from adr_site.retries import Patience, TransientError, with_retries
from adr_site.text import parse_json, shorten, storable

if TYPE_CHECKING:
    import openai

T = TypeVar("T")
# A function is called when the request's turn comes, so that a long queue holds no prompts.
Request = dict[str, Any] | Callable[[], dict[str, Any]]

_QUOTA_CODES = {
    "insufficient_quota",
    "credit_balance_exhausted",
    "organization_usage_limit_exceeded",
    "organization_spend_limit_exceeded",
    "project_spend_limit_exceeded",
}
_TOO_LONG = re.compile(r"context[ _](length|window|size)|(prompt|input) is too long", re.IGNORECASE)


class ModelError(UnavailableError):
    """No usable reply. The message may quote the prompt, so agents must not see it."""


class AccountError(ModelError):
    """The key, its quota or the model's name is at fault, so other calls would fail too."""


class NotServedError(AccountError):
    """The endpoint lacks the route or the model, and does not say which."""


class TooLongError(ModelError):
    """The request does not fit in the model's context window."""


class BadReplyError(Exception):
    """Raised by a reply's reader, to have the call made again."""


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


@dataclass(frozen=True)
class ModelClient:
    api_key: str = field(repr=False)
    patience: Patience = field(default_factory=Patience)
    # Held during each attempt, and not while waiting between attempts.
    limit: Callable[[], AbstractAsyncContextManager[Any]] = nullcontext
    # Told of every reply, usable or not, since each one is paid for.
    on_usage: Callable[[Usage], None] = lambda usage: None
    # In place of OPENAI_BASE_URL and ADR_MODEL_TIMEOUT_SECONDS.
    base_url: str = ""
    timeout_seconds: int | None = None

    async def chat(self, request: Request, read: Callable[[str], T]) -> tuple[T, Usage]:
        """One Chat Completions reply, as `read` understands its text, and what all tries used."""
        return await self.post("/chat/completions", request, lambda reply: read(_chat_text(reply)))

    async def post(
        self, path: str, request: Request, read: Callable[[dict[str, Any]], T]
    ) -> tuple[T, Usage]:
        spent = Usage()

        def made() -> dict[str, Any]:
            return request() if callable(request) else request

        async def attempt() -> T:
            nonlocal spent
            async with self.limit():
                reply = await self._send(path, made())
            usage = _usage(reply)
            self.on_usage(usage)
            spent += usage
            try:
                return read(reply)
            except BadReplyError as error:
                raise TransientError(f"an unusable reply: {error}") from error

        try:
            return await with_retries(attempt, self.patience), spent
        except TransientError as error:
            raise ModelError(f"{made()['model']} kept failing, last with {error}") from None

    async def _send(self, path: str, request: dict[str, Any]) -> dict[str, Any]:
        import openai

        try:
            # The client's own time-out starts again with every byte that trickles in.
            async with asyncio.timeout(self.timeout_seconds or settings.ADR_MODEL_TIMEOUT_SECONDS):
                # Bytes both ways: the library's request and reply models cost more than the rest
                # of a call.
                body = await _pool().post(
                    (self.base_url or settings.OPENAI_BASE_URL) + path,
                    content=json.dumps(request).encode(),
                    cast_to=bytes,
                    options={"headers": self._headers()},
                )
            reply = parse_json(body)
        except openai.APIStatusError as error:
            raise self._status_error(error, request["model"]) from None
        except (TimeoutError, openai.APITimeoutError):
            raise TransientError("no reply in time.") from None
        except openai.APIConnectionError:
            place = urlsplit(self.base_url).hostname or "OPENAI_BASE_URL"
            raise TransientError(f"no connection to {place}.") from None
        except InputError:
            raise TransientError("a reply that is not JSON.") from None
        if not isinstance(reply, dict):
            raise TransientError("a reply that is not a JSON object.")
        return reply

    def _headers(self) -> dict[str, Any]:
        import openai

        headers: dict[str, Any] = {
            "Authorization": f"Bearer {self.api_key}" if self.api_key else openai.omit
        }
        if not self.api_key or self.api_key != settings.OPENAI_API_KEY:
            # The library reads these from the server's environment, and they go with its key alone.
            headers |= {"OpenAI-Organization": openai.omit, "OpenAI-Project": openai.omit}
        return headers

    def _status_error(self, error: "openai.APIStatusError", model: str) -> Exception:
        status = error.status_code
        said = error.body.get("message", "") if isinstance(error.body, dict) else error.body
        said = storable(str(said))
        # An endpoint may echo the key, and this message is stored and logged.
        said = said.replace(self.api_key, "[key]") if self.api_key else said
        cause = f"HTTP {status}: {shorten(said, 300)}".removesuffix(": ")
        key = "endpoint's key" if self.base_url else "OpenAI key"
        if status == 402 or {str(error.type), str(error.code)} & _QUOTA_CODES:
            return AccountError(f"The {key}'s quota is spent ({cause}).")
        if status in (401, 403):
            return AccountError(f"The {key} was refused (HTTP {status}).")
        if status in (404, 405):
            kind = AccountError if error.code == "model_not_found" else NotServedError
            return kind(f"The endpoint does not serve {model} ({cause}).")
        if status in (408, 409, 429) or status >= 500:
            retry_after = error.response.headers.get("retry-after")
            return TransientError(cause, throttled=status == 429, retry_after=retry_after)
        refusal = TooLongError if _TOO_LONG.search(f"{error.code} {said}") else ModelError
        return refusal(f"{model} refused the request ({cause}).")


def object_schema(properties: dict[str, Any]) -> dict[str, Any]:
    """The JSON schema of an object with exactly these properties, in this order."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def json_reply_format(name: str, properties: dict[str, Any]) -> dict[str, Any]:
    """A `response_format` that asks for such an object."""
    schema = object_schema(properties)
    return {"type": "json_schema", "json_schema": {"name": name, "strict": True, "schema": schema}}


def read_json_object(text: str) -> dict[str, Any]:
    """The whole reply must be the object: one that is merely quoted in it does not count."""
    try:
        value = parse_json(text.encode())
    except InputError:
        raise BadReplyError("it is not JSON.") from None
    if not isinstance(value, dict):
        raise BadReplyError("it is not a JSON object.")
    return value


def gpt_generation(model: str) -> tuple[int, int]:
    """(5, 2) for gpt-5.2, and (0, 0) for a model of another family."""
    match = re.match(r"gpt-(\d+)(?:\.(\d+))?", model)
    return (int(match[1]), int(match[2] or 0)) if match else (0, 0)


@once_per_loop
def _pool() -> "openai.AsyncOpenAI":
    import httpx2
    import openai

    transport = openai.DefaultAioHttpClient(
        follow_redirects=False, limits=httpx2.Limits(max_connections=None, keepalive_expiry=20)
    )
    return openai.AsyncOpenAI(
        api_key="each call brings its own",
        base_url=settings.OPENAI_BASE_URL,
        http_client=transport,
        max_retries=0,
        timeout=openai.Timeout(None, connect=10),
    )


def _chat_text(reply: dict[str, Any]) -> str:
    try:
        choice = reply["choices"][0]
        text, stop = choice["message"].get("content"), choice.get("finish_reason")
    except (AttributeError, LookupError, TypeError):
        raise BadReplyError("it holds no message.") from None
    if stop in ("length", "content_filter"):
        raise BadReplyError(f"it was cut short ({stop}).")
    if not isinstance(text, str) or not text.strip():
        raise BadReplyError("it is empty, or a refusal.")
    return text


def _usage(reply: dict[str, Any]) -> Usage:
    """Reads both APIs' names for the counts."""

    def count(*path: str) -> int:
        value: Any = reply.get("usage")
        for name in path:
            value = value.get(name) if isinstance(value, dict) else None
        return value if type(value) is int and 0 <= value < 10**8 else 0

    return Usage(
        count("prompt_tokens") or count("input_tokens"),
        count("prompt_tokens_details", "cached_tokens")
        or count("input_tokens_details", "cached_tokens"),
        count("completion_tokens") or count("output_tokens"),
    )
