"""Server-sent events, written so that the stock client reads them back unchanged."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator
from typing import Any

from adr_site.db.outages import describe_outage
from environments.calls import Accepted
from environments.outcomes import BAD_INPUT, USAGE_REQUIRED, Outcome
from runs.models import StepState

logger = logging.getLogger(__name__)

HEADERS = {
    "Content-Type": "text/event-stream",
    "Cache-Control": "no-cache",
    "X-Accel-Buffering": "no",
}
# The client refuses lines of 64 KiB, and gives up on a stream that is silent for 30 s.
_CHUNK_LENGTH = 16_000
_HEARTBEAT_SECONDS = 10


def event(name: str, data: str) -> bytes:
    return f"event: {name}\ndata: {data}\n\n".encode()


def json_events(value: Any) -> bytes:
    text = json.dumps(value, separators=(",", ":"))
    *chunks, last = (
        _keep_leading_space(text[start : start + _CHUNK_LENGTH])
        for start in range(0, len(text), _CHUNK_LENGTH)
    )
    return b"".join([*(event("chunk", chunk) for chunk in chunks), event("end", last)])


def text_block(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text, "detail": None}


async def call_events(call: Accepted) -> AsyncIterator[bytes]:
    yield event("task_id", call.id)
    if isinstance(call.outcome, asyncio.Task):
        while not (await asyncio.wait([call.outcome], timeout=_HEARTBEAT_SECONDS))[0]:
            yield b": working\n\n"
    try:
        outcome = await call.result()
    except Exception as error:
        logger.exception("A call failed")
        # After an outage the stream just stops, so the client posts the call again, with its id.
        if not describe_outage(error):
            yield event("error", "The server failed. Its log has the cause.")
    else:
        yield _outcome_events(outcome)


def _outcome_events(outcome: Outcome) -> bytes:
    if outcome.state == StepState.OUTAGE:
        return event("error", " ".join(outcome.text.split()))
    if outcome.state == StepState.REFUSED:
        # The standard has a closed list of reasons.
        reason = BAD_INPUT if outcome.error_code == USAGE_REQUIRED else outcome.error_code
        return json_events({"ok": False, "error": outcome.text, "reason": reason})
    output = {
        "blocks": [text_block(outcome.text)],
        "metadata": outcome.metadata,
        "reward": outcome.reward,
        "finished": outcome.finished,
    }
    return json_events({"ok": True, "output": output})


def _keep_leading_space(chunk: str) -> str:
    """The client strips it from each line. In compact JSON a space is always inside a string."""
    return f"\\u0020{chunk[1:]}" if chunk.startswith(" ") else chunk
