"""Reading a label file: one row a label, or one row an item with a column for each labeller."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from adr_site.errors import InputError
from adr_site.files.columns import Column, ColumnFinder, is_blank, listed, plain_name
from adr_site.files.options import ReadOptions
from adr_site.files.reading import blamed_on, read_headers, read_rows
from adr_site.files.values import is_missing, read_number, shown
from runs.audit.models import Choice
from runs.naming import clean_name

UNNAMED = "unnamed"

_ITEM_COLUMNS = [
    Column("question", ("prompt", "query", "problem"), required=True),
    Column("answer", ("response", "completion"), required=True),
    Column("criterion", ("claim", "statement", "requirement", "wording"), required=True),
    Column("is_penalty"),
    Column("points", ("weight",)),
    Column("task_id"),
    Column("item_number"),
    Column("credit"),
]
_LABEL = Column("label", ("met", "criteria_met", "verdict"))
_LABELLER = Column("labeller", ("labeler", "annotator", "rater", "annotator_id", "rater_id"))
_LABELLER_HEADER = re.compile(r"label[\W_]+\w.*|(label|labell?er|annotator|rater)[\W_]*\d+", re.I)

_YES, _NO = ("true", "yes", "y", "1", "1.0"), ("false", "no", "n", "0", "0.0")
_CHOICES = {
    **dict.fromkeys((*_YES, "met", "entailment"), Choice.MET),
    **dict.fromkeys((*_NO, "not met", "unmet", "neutral", "contradiction"), Choice.NOT_MET),
    **dict.fromkeys(("unsure", "cannot tell"), Choice.UNSURE),
}


@dataclass(frozen=True)
class LabelRow:
    place: str
    question: str
    answer: str
    wording: str
    is_penalty: bool
    task_key: str
    # Tells apart the items of an export that have the same texts.
    number: str
    credit: str
    labels: dict[str, Choice]


def read_label_rows(
    path: Path, options: ReadOptions, labellers: Sequence[str] = ()
) -> Iterator[LabelRow]:
    """`labellers` names the columns that each hold one person's labels."""
    wide = _labeller_headers(path, options, labellers)
    columns = [*_ITEM_COLUMNS, *(map(Column, wide) if wide else (_LABEL, _LABELLER))]
    for row in read_rows(path, columns, options):
        with blamed_on(path, row.place):
            parsed = _label_row(row.place, row.values, wide)
        yield parsed


def _labeller_headers(path: Path, options: ReadOptions, named: Sequence[str]) -> list[str]:
    """Empty for a file with one row a label."""
    quiet = replace(options, note=lambda message: None)
    headers = read_headers(path, [*_ITEM_COLUMNS, _LABEL, _LABELLER], quiet)
    if named:
        return list(dict.fromkeys(_header_named(name, headers, path) for name in named))
    finder = ColumnFinder([_LABEL], options.columns)
    if not headers or options.columns.get("label") or finder.known_among(headers):
        return []
    found = [header for header in headers if _LABELLER_HEADER.fullmatch(header.strip())]
    if not found:
        raise InputError(
            f"{path.name} has no column of labels. Its columns are: {listed(headers)}. Name it "
            "with --column label=HEADER, or name each labeller's with --labeller HEADER."
        )
    return found


def _header_named(name: str, headers: list[str], path: Path) -> str:
    alike = [header for header in headers if plain_name(header) == plain_name(name)]
    if not alike:
        raise InputError(f"{path.name} has no column {name!r}. Its columns are: {listed(headers)}.")
    return name if name in alike else alike[0]


def _label_row(place: str, values: dict[str, Any], wide: list[str]) -> LabelRow:
    question, wording = _text(values, "question"), _text(values, "criterion").strip()
    if not question.strip() or not wording:
        raise InputError(f"the {'question' if wording else 'criterion'} is empty.")
    if wide:
        cells = [(header, header, values.get(header)) for header in wide]
    else:
        cells = [(_text(values, "labeller").strip() or UNNAMED, "label", values.get("label"))]
    return LabelRow(
        place=place,
        question=question,
        answer=_text(values, "answer"),
        wording=wording,
        is_penalty=_is_penalty(values),
        task_key=_text(values, "task_id").strip(),
        number=_text(values, "item_number").strip().removesuffix(".0"),
        credit=_text(values, "credit").strip(),
        labels={
            clean_name(name, "a labeller"): _choice(cell, field)
            for name, field, cell in cells
            if not is_missing(cell)
        },
    )


def _text(values: dict[str, Any], field: str) -> str:
    """A number is taken as its digits, since a labeller or a short answer may be one."""
    value = values.get(field, "")
    if type(value) not in (str, int, float):
        raise InputError(f"{field} must be text, not {shown(value)}.")
    return str(value)


def _word(value: Any) -> str:
    return " ".join(re.split(r"[\s_]+|(?<=\w)-", str(value).strip().casefold()))


def _choice(value: Any, field: str) -> Choice:
    choice = _CHOICES.get(_word(value))
    if choice is None:
        raise InputError(
            f"{field} must be met, not met or unsure (or true or false, yes or no, 1 or 0), "
            f"not {shown(value)}."
        )
    return choice


def _is_penalty(values: dict[str, Any]) -> bool:
    if not is_blank(flag := values.get("is_penalty")):
        if _word(flag) not in _YES + _NO:
            raise InputError(f"is_penalty must be true or false, not {shown(flag)}.")
        return _word(flag) in _YES
    points = values.get("points")
    return not is_missing(points) and read_number(points, "points") < 0
