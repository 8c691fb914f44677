"""Dates as people and programs write them. One that could be read in two ways is refused."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from adr_site.errors import InputError, option
from adr_site.files.values import shown

_NUMBER = re.compile(r"[0-9]+(?:[.,][0-9]+)?(?:[eE]\+?[0-9]+)?")
_YEAR_LAST = re.compile(r"(?<![\d:./-])(\d\d?)([/.-]) ?(\d\d?)\2 ?(?:\d{4}|\d\d)(?![\d:])")
_SPREADSHEET_DAY_0 = datetime(1899, 12, 30, tzinfo=UTC)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ZONE_HOURS = {"UTC": 0, "GMT": 0, "Z": 0, "CET": 1, "CEST": 2, "JST": 9}
_ZONE_HOURS |= {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}


def read_moment(value: Any, field: str, order: str = "") -> datetime:
    """A date or a time from a user's file, in UTC. One with no zone is taken to be in UTC.

    `order` is "dmy" or "mdy", for dates such as 01/02/2024.
    """
    try:
        moment = value if isinstance(value, date) else _parse(str(value).strip(), field, order)
        if not isinstance(moment, datetime):
            return datetime.combine(moment, time(), UTC)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, ArithmeticError) as error:
        raise InputError(
            f"{field} must be a date such as 2024-03-31 or 2024-03-31T14:00+01:00, "
            f"not {shown(value)}."
        ) from error


def _parse(text: str, field: str, order: str) -> datetime:
    if _NUMBER.fullmatch(text) and not re.fullmatch(r"(?:19|20)\d{6}(?:\d{6})?", text):
        return _from_number(float(text.replace(",", ".")))
    if not text.isdigit():
        with suppress(ValueError):
            return datetime.fromisoformat(text)
    numeric = _YEAR_LAST.search(text)
    if numeric is None:
        if not re.search(r"\d{4}|\d\d?[ -][a-zA-Z]{3}[ -]\d\d", text):
            raise ValueError("no year")
        return _from_words(text, day_first=False)

    first, separator, second = int(numeric[1]), numeric[2], int(numeric[3])
    # Those who write dates with dots put the day first.
    day_first = order == "dmy" if order else separator == "." or first > 12
    if not order and not day_first and second <= 12 and first != second:
        raise InputError(
            f"{field} {shown(text)} could start with the day or with the month. "
            f"Say which with {option('date_order', 'dmy or mdy')}."
        )
    moment = _from_words(text, day_first=day_first)
    if moment.day != (first if day_first else second):
        raise ValueError("not in the stated order")
    return moment


def _from_number(number: float) -> datetime:
    """A spreadsheet's day number, or Unix time in seconds or in smaller units."""
    if 20_000 <= number < 80_000:
        return _SPREADSHEET_DAY_0 + timedelta(seconds=round(number * 86_400))
    for per_second in (1, 1e3, 1e6, 1e9):
        if 1e8 <= number / per_second < 1e10:
            return _EPOCH + timedelta(seconds=number / per_second)
    raise ValueError("neither a day number nor Unix time")


def _from_words(text: str, *, day_first: bool) -> datetime:
    from dateutil import parser

    # dateutil follows POSIX, where GMT+1 is west of Greenwich. Browsers and people mean east.
    text = re.sub(r"(?:GMT|UTC)(?=[+-]\d)| \([A-Za-z ]+\)$", "", text)
    # It also fills in what is missing, so a date is whole only if the filling makes no difference.
    one, other = (
        parser.parse(text, default=filling, dayfirst=day_first, tzinfos=_offset)
        for filling in (datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 3, tzinfo=UTC))
    )
    if one != other:
        raise ValueError("not a whole date")
    moment: datetime = one
    return moment


def _offset(zone: str | None, seconds: int | None) -> int:
    if seconds is None and zone and zone not in _ZONE_HOURS:
        raise ValueError("an unknown or ambiguous time zone")
    return _ZONE_HOURS[zone or "UTC"] * 3600 if seconds is None else seconds
