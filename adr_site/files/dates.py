from datetime import UTC, date, datetime, time
from typing import Any

from adr_site.errors import InputError


def read_moment(value: Any, field: str) -> datetime:
    """A date or a time from a user's file, in UTC. One with no zone is taken to be in UTC."""
    try:
        moment = datetime.fromisoformat(value.strip()) if isinstance(value, str) else value
        if isinstance(moment, datetime):
            return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        if isinstance(moment, date):
            return datetime.combine(moment, time(), UTC)
    except (ValueError, OverflowError):
        pass
    raise InputError(f"{field} must be a date such as 2024-03-31, not {value!r}.")
