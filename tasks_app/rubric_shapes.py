"""Rubrics in the shapes that published benchmarks use."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from adr_site.errors import InputError
from adr_site.files.columns import Column, ColumnFinder, is_blank, plain_name
from adr_site.files.values import is_missing, read_nested, shown
from tasks_app.content import Criterion
from tasks_app.records import rubric_from_records

_WORDINGS = ("requirement", "criterion_description", "description", "text", "criteria", "point")
_FIELDS = (
    Column("id", ("criterion_id",)),
    Column("criterion", _WORDINGS, required=True),
    Column("points", ("weight", "criterion_weight", "score"), required=True),
    Column("support"),
)
_GROUPS = {"sections", "criteria", "rubric", "rubrics", "items"}
# ProfBench's weights.
_POINTS_OF_LEVEL = {"critical": 4, "major": 3, "minor": 2, "additional": 1}
_MAX_DEPTH = 8


def read_rubric(value: Any, names: Mapping[str, str], weights: Any = None) -> tuple[Criterion, ...]:
    """Sections are flattened in order, and a criterion that is bare text is worth one point.

    `names` says which fields hold the criterion and the points. `weights` scales named sections.
    """
    if is_missing(value):
        return ()
    rubric = read_nested(value, "rubric")
    if not isinstance(rubric, list | dict):
        raise InputError(f"rubric must be a list of criteria or JSON text, not {shown(value)}.")
    finder = ColumnFinder(_FIELDS, {name: header for name, header in names.items() if header})
    found = list(_leaves(rubric, finder, "", 0))
    records = []
    for number, (_, item) in enumerate(found, 1):
        try:
            records.append(_record(item, finder))
        except InputError as error:
            raise InputError(f"criterion {number}: {error}") from error
    return tuple(
        replace(criterion, points=criterion.points * _scale(weights, section))
        for criterion, (section, _) in zip(rubric_from_records(records), found, strict=True)
    )


def _leaves(node: Any, finder: ColumnFinder, section: str, depth: int) -> Iterator[tuple[str, Any]]:
    """Each criterion, with the name of the section that holds it."""
    if depth > _MAX_DEPTH:
        raise InputError("the rubric is nested too deeply.")
    if isinstance(node, list):
        for item in node:
            yield from _leaves(item, finder, section, depth + 1)
    elif isinstance(node, dict) and (groups := _groups(node, finder)) is not None:
        for name, group in groups.items():
            yield from _leaves(group, finder, name, depth + 1)
    elif not is_blank(node):
        yield section, node


def _groups(node: dict[str, Any], finder: ColumnFinder) -> dict[str, Any] | None:
    """The parts of an object that hold criteria, or None if it is a criterion itself."""
    nested = {name: value for name, value in node.items() if isinstance(value, list | dict)}
    if named := {name: value for name, value in nested.items() if plain_name(name) in _GROUPS}:
        return named
    filled = [name for name, value in node.items() if value is not None]
    if nested and len(nested) == len(filled) and not finder.known_among(nested):
        return nested
    return None if filled else {}


def _record(item: Any, finder: ColumnFinder) -> Any:
    if isinstance(item, str):
        return {"criterion": item, "points": 1}
    if not isinstance(item, dict):
        return item
    record, _ = finder.pick(item)
    if isinstance(points := record["points"], str):
        record["points"] = _POINTS_OF_LEVEL.get(points.strip().lower(), points)
    return record


def _scale(weights: Any, section: str) -> float:
    weight = weights.get(section) if isinstance(weights, dict) else None
    return weight if isinstance(weight, int | float) else 1
