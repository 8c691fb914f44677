"""An export has no schema, so any field may be absent, null or of another type."""

import json
from datetime import UTC, datetime
from typing import Any

Record = dict[str, Any]

# Epoch seconds reach this in the year 5138, and epoch milliseconds did in 1973.
_MILLISECONDS_FROM = 1e11


def record(value: Any) -> Record:
    return value if isinstance(value, dict) else {}


def items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def records(value: Any) -> list[Record]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def string(value: Any) -> str:
    return value if isinstance(value, str) else ""


def embedded_record(value: Any) -> Record:
    """An object, or the first object in a string, which may open with some prose."""
    if not isinstance(value, str):
        return record(value)
    try:
        return record(json.JSONDecoder(strict=False).raw_decode(value, value.index("{"))[0])
    except (ValueError, RecursionError):
        return {}


def moment(value: Any) -> datetime | None:
    try:
        if isinstance(value, str) and value.replace(".", "", 1).isdecimal():
            value = float(value)
        if isinstance(value, str):
            parsed = datetime.fromisoformat(value)
            return parsed.astimezone(UTC) if parsed.tzinfo else parsed.replace(tzinfo=UTC)
        if type(value) in (int, float) and value > 0:
            return datetime.fromtimestamp(
                value / 1000 if value > _MILLISECONDS_FROM else value, UTC
            )
    except (ValueError, OverflowError, OSError):
        pass
    return None
