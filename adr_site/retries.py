"""Trying a call to an outside service again."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import TypeVar

T = TypeVar("T")

_FIRST_WAIT_SECONDS = 0.5
_LONGEST_BACKOFF_SECONDS = 30


class TransientError(Exception):
    """A failure that may pass."""

    def __init__(
        self, message: str, *, throttled: bool = False, retry_after: str | None = None
    ) -> None:
        super().__init__(message)
        self.throttled = throttled
        self.wait = _seconds(retry_after)


@dataclass(frozen=True)
class Patience:
    failures: int = 4
    throttles: int = 6
    longest_wait: float = 120


async def with_retries(call: Callable[[], Awaitable[T]], patience: Patience) -> T:
    """Return the first result of `call`, or raise its last TransientError."""
    failures = throttles = 0
    while True:
        try:
            return await call()
        except TransientError as error:
            throttles += error.throttled
            failures += not error.throttled
            wait = _backoff(failures + throttles) if error.wait is None else error.wait
            spent = failures >= patience.failures or throttles >= patience.throttles
            if spent or wait > patience.longest_wait:
                raise
            await asyncio.sleep(wait)


def _backoff(attempt: int) -> float:
    # The jitter keeps calls that failed together from coming back together.
    wait = min(_FIRST_WAIT_SECONDS * 2.0 ** (attempt - 1), _LONGEST_BACKOFF_SECONDS)
    return wait * random.uniform(0.75, 1)


def _seconds(retry_after: str | None) -> float | None:
    """Read a Retry-After header, which holds either seconds or a date."""
    if not retry_after:
        return None
    try:
        return max(0.0, float(retry_after))
    except ValueError:
        pass
    try:
        return max(0.0, (parsedate_to_datetime(retry_after) - datetime.now(UTC)).total_seconds())
    except (TypeError, ValueError):
        return None
