"""Text, numbers and nested values, from cells that may hold them as text."""

import ast
import json
import re
import unicodedata
import warnings
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from adr_site.errors import InputError
from adr_site.files.backslashes import with_backslashes_kept
from adr_site.files.columns import is_blank
from adr_site.text import shorten, storable_json

_NO_VALUE = {"n/a", "#n/a", "na", "nan", "nat", "<na>", "null", "none", "-", "–", "—", r"\n"}
_ITEM = re.compile(r"""('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|\})(\s+(?=['"{]))?""")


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
