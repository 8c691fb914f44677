"""Text, numbers, dates and nested values, from cells that may hold them as text.

A number or a date that could be read in two ways is refused.
"""

import ast
import json
import re
import unicodedata
import warnings
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from adr_site.errors import InputError, option
from adr_site.files.columns import is_blank
from adr_site.text import shorten, storable_json

_NO_VALUE = {"n/a", "#n/a", "na", "nan", "nat", "<na>", "null", "none", "-", "–", "—", r"\n"}
_ITEM = re.compile(r"""('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|\})(\s+(?=['"{]))?""")

_END = "(?![a-zA-Z])"
# Commands that start like one of JSON's escapes. No real text has that character and then the rest.
_SURE = (
    "(?:b(?:ackslash|ar|ecause|egin|eta|f|ig[a-z]*|inom|m|mod|old[a-z]+|ot|oxed|reve|ullet)"
    "|f(?:box|lat|orall|rac)|nabla|notin|r(?:angle|ceil|floor|ho|ight[a-z]*|m|vert)"
    r"|t(?:ext(?:bf|it|rm|sf|tt|style|(?=\{))|frac|herefore|heta|ilde|imes|riangle))" + _END
)
# These may also be a line break or a tab before a short word.
_LIKELY = r"(?:n(?:e|eg|eq|i|ot|u)|t(?:ag|an|anh|au|o|op))(?![a-zA-Z.])"
# What neither JSON nor Python writes after a backslash.
_NO_ESCAPE = r"(?:[^\"'\\/bfnrtuUx\n]|[uUx](?![0-9a-fA-F]{2}))"

_TYPED = re.compile(rf"\\(?<!\\\\)(?:{_SURE}|{_NO_ESCAPE})")
_IN_FORMULA = re.compile(
    rf'\$(?<![^\s"\'(]\$)(?![\s\d$])[^$"]{{0,80}}?(?<!\\)\\{_LIKELY}[^$"]{{0,80}}(?<!\s)\$(?!\$)'
)
_BACKSLASH = re.compile(rf"\\\\|\\(?={_SURE}|{_LIKELY}|{_NO_ESCAPE})")

_NUMBER = re.compile(r"[0-9]+(?:[.,][0-9]+)?(?:[eE]\+?[0-9]+)?")
_YEAR_LAST = re.compile(r"(?<![\d:./-])(\d\d?)([/.-]) ?(\d\d?)\2 ?(?:\d{4}|\d\d)(?![\d:])")
_SPREADSHEET_DAY_0 = datetime(1899, 12, 30, tzinfo=UTC)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ZONE_HOURS = {"UTC": 0, "GMT": 0, "Z": 0, "CET": 1, "CEST": 2, "JST": 9}
_ZONE_HOURS |= {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}


def shown(value: Any) -> str:
    return shorten(repr(value), 40)


def is_missing(value: Any) -> bool:
    """For a cell that holds no free text, where "N/A" and its like can only mean nothing."""
    return is_blank(value) or (isinstance(value, str) and value.strip().lower() in _NO_VALUE)


def read_text(record: Mapping[str, Any], field: str, *, required: bool = False) -> str:
    value = record.get(field)
    if value is None and required:
        raise InputError(f"{field} is missing.")
    return as_text(value, field)


def as_text(value: Any, field: str) -> str:
    """JSON and parquet hold an answer such as 1912 as a number, where CSV holds it as text."""
    if isinstance(value, str):
        return value
    if is_blank(value):
        return ""
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
        raise InputError(f"{field} must be text, not {shown(value)}.")
    return str(value)


def read_number(value: Any, field: str) -> float:
    """60% is 0.6, as it is in a spreadsheet."""
    if is_blank(value):
        raise InputError(f"{field} is missing.")
    try:
        if isinstance(value, str):
            plain = _with_decimal_point(value, field)
            return float(f"{plain[:-1].strip()}e-2" if plain.endswith("%") else plain)
        if not isinstance(value, bool):
            return float(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"{field} must be a number, not {shown(value)}.")


def read_nested(value: Any, field: str) -> Any:
    """A list or an object, also from JSON text or as pandas prints one. Other text stays text."""
    if not isinstance(value, str) or not value.lstrip().startswith(("[", "{")):
        return value
    value = with_backslashes_kept(value)
    try:
        return storable_json(json.loads(value, strict=False))
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", "too deep or too large")
    try:
        with warnings.catch_warnings(action="ignore"):
            # NumPy prints an array with no commas, and Python would join its texts into one.
            listing = _ITEM.sub(lambda item: item[1] + ("," if item[2] else ""), value.strip())
            return storable_json(json.loads(json.dumps(ast.literal_eval(listing))))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError) as error:
        raise InputError(f"{field} is not valid JSON ({cause}).") from error


def _with_decimal_point(text: str, field: str) -> str:
    plain = unicodedata.normalize("NFKC", text).strip().replace("−", "-").replace("–", "-")
    if re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", plain):
        raise InputError(
            f"{field} {plain!r} could be {plain.replace(',', '')} or {plain.replace(',', '.')}. "
            "Write it in one of those ways."
        )
    return plain.replace(",", ".")


def with_backslashes_kept(text: str) -> str:
    r"""Doubles the backslashes of LaTeX typed into JSON, or \frac would be a form feed and "rac".

    JSON that a program wrote comes back as it is.
    """
    if _TYPED.search(text) or _IN_FORMULA.search(text):
        return _BACKSLASH.sub(r"\\\\", text)
    return text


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
