"""Rubrics in the shapes that published benchmarks use."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from adr_site.errors import InputError
from adr_site.files.columns import Column, ColumnFinder, is_blank, plain_name
from adr_site.files.values import as_text, is_missing, read_nested, read_number, shown
from tasks_app.content import Criterion
from tasks_app.imports.points import require_one_unit
from tasks_app.limits import check_rubric_size
from tasks_app.records import read_criterion

_WORDINGS = ("requirement", "criterion_description", "description", "text", "criteria", "point")
_POINTS = Column("points", ("weight", "criterion_weight", "score"))
_FIELDS = (
    Column("id", ("criterion_id",)),
    Column("criterion", _WORDINGS, required=True),
    replace(_POINTS, required=True),
    Column("support"),
    Column("explanation", ("criterion_description", "description")),
)
_GROUPS = {"sections", "criteria", "rubric", "rubrics", "items"}
_GROUPS |= {"subtasks", "subcriteria", "children"}
_PENALTIES = {"penalties", "negative", "negatives", "negativecriteria", "mustnot", "mustnothave"}
# ProfBench's weights.
_POINTS_OF_LEVEL = {"critical": 4, "major": 3, "minor": 2, "additional": 1}
# Enough for a tree of twenty levels, each an object and a list.
_MAX_DEPTH = 40


@dataclass(frozen=True)
class Leaf:
    criterion: Criterion
    # As the file writes them.
    points: Any
    # The names of the sections that hold it, outermost first.
    sections: tuple[str, ...] = ()


def read_leaf(record: Mapping[str, Any]) -> Leaf:
    """A title such as "Depth" means little to a judge, so its explanation follows it."""
    points = record.get("points")
    if isinstance(points, str):
        points = _POINTS_OF_LEVEL.get(points.strip().lower(), points)
    criterion = read_criterion({**record, "points": points})
    explanation = as_text(record.get("explanation"), "explanation").strip()
    if explanation not in criterion.wording:
        joint = " " if criterion.wording[-1] in ".:?!" else ": "
        criterion = replace(criterion, wording=f"{criterion.wording}{joint}{explanation}")
    return Leaf(criterion, points)


class RubricReader:
    """Reads the rubrics of one file. `names` says what that file calls a criterion's fields."""

    def __init__(self, names: Mapping[str, str]) -> None:
        self._names = names
        self._finder = ColumnFinder(_FIELDS, names)
        self._weight = ColumnFinder([_POINTS], names)
        self._wording = ColumnFinder([replace(_FIELDS[1], required=False)], names)
        # The fields that were passed over.
        self.unread: dict[str, None] = {}
        self._count = 0
        self._is_reweighted = False

    def read(self, value: Any, weights: Any = None) -> list[Leaf]:
        """Sections are flattened in order, and a criterion that is bare text is worth one point.

        A section that has a weight shares it out. `weights` scales sections by their names.
        """
        if is_missing(value):
            return []
        rubric = read_nested(value, "rubric")
        if not isinstance(rubric, list | dict):
            raise InputError(f"rubric must be a list of criteria or JSON text, not {shown(value)}.")
        self._count, self._is_reweighted = 0, False
        self._finder = ColumnFinder(_FIELDS, self._names)
        leaves = self._leaves(rubric, (), 0)
        self.unread |= dict.fromkeys(self._finder.unused())
        if self._is_reweighted:
            leaves = _scaled(leaves, 1 / _worth(leaves))
        if is_missing(weights):
            return leaves
        return [scaled for one in leaves for scaled in _scaled([one], _weight_of(one, weights))]

    def _leaves(self, node: Any, sections: tuple[str, ...], depth: int) -> list[Leaf]:
        if depth > _MAX_DEPTH:
            raise InputError("the rubric is nested too deeply.")
        if isinstance(node, list):
            return [leaf for item in node for leaf in self._leaves(item, sections, depth + 1)]
        if not isinstance(node, dict) or (groups := self._groups(node)) is None:
            return [] if is_blank(node) else [self._leaf(node, sections)]
        titles = [str(node[name]) for name in ("id", "name", "title") if node.get(name)]
        leaves = [
            leaf
            for name, group in groups.items()
            for leaf in self._leaves(group, (*sections, *titles, name), depth + 1)
        ]
        for name in groups:
            _require_penalties(name, (leaf for leaf in leaves if name in leaf.sections))
        return self._shared_out(node, leaves)

    def _groups(self, node: dict[str, Any]) -> dict[str, Any] | None:
        """The parts of an object that hold criteria, or None if it is a criterion itself."""
        nested = {name: value for name, value in node.items() if isinstance(value, list | dict)}
        is_named = any(plain_name(name) in _GROUPS for name in nested)
        holders = {
            name: value
            for name, value in nested.items()
            if value and (plain_name(name) in _GROUPS or self._lists_criteria(value))
        }
        filled = [name for name, value in node.items() if value is not None]
        is_bare = nested and len(nested) == len(filled) and not self._finder.known_among(nested)
        if is_bare and not is_named:
            return nested
        if holders:
            self.unread |= {name: None for name in nested if nested[name] and name not in holders}
            return holders
        # The leaves of a tree have an empty list of parts.
        return None if filled and (not is_named or self._is_criterion(node)) else {}

    def _lists_criteria(self, value: Any) -> bool:
        return isinstance(value, list) and self._is_criterion(value[0])

    def _is_criterion(self, item: Any) -> bool:
        if not isinstance(item, dict):
            return False
        flat = [name for name, value in item.items() if isinstance(value, str | int | float)]
        return bool(self._wording.known_among(flat) and self._weight.known_among(flat))

    def _leaf(self, item: Any, sections: tuple[str, ...]) -> Leaf:
        self._count += 1
        check_rubric_size(self._count)
        try:
            if isinstance(item, dict):
                record, _ = self._finder.pick(
                    {name: value for name, value in item.items() if value != []}
                )
            elif isinstance(item, str):
                record = {"criterion": item, "points": 1}
            else:
                raise InputError(f"it must have a criterion and points, not be {shown(item)}.")
            return replace(read_leaf(record), sections=sections)
        except InputError as error:
            raise InputError(f"criterion {self._count}: {error}") from error

    def _shared_out(self, section: dict[str, Any], leaves: list[Leaf]) -> list[Leaf]:
        given = self._weight.pick(section)[0].get("points")
        if is_missing(given) or not leaves:
            return leaves
        weight = abs(read_number(given, "a section's weight"))
        if read_number(given, "") < 0 and any(leaf.criterion.points > 0 for leaf in leaves):
            raise InputError(
                f"a section of weight {given} holds positive points. Make them negative."
            )
        if not weight:
            raise InputError("a section has a weight of 0. Remove it, or give it a weight.")
        # A heading may only state the sum of its points. In a tree, every node is a criterion.
        if math.isclose(weight, _worth(leaves)) and not self._is_criterion(section):
            return leaves
        self._is_reweighted = True
        return _scaled(leaves, weight / _worth(leaves))


def criteria_of(leaves: list[Leaf]) -> tuple[Criterion, ...]:
    require_one_unit(leaf.points for leaf in leaves)
    return tuple(leaf.criterion for leaf in leaves)


def _worth(leaves: list[Leaf]) -> float:
    """What they can earn, or for penalties alone, what they can cost."""
    points = [leaf.criterion.points for leaf in leaves]
    return math.fsum(one for one in points if one > 0) or -math.fsum(points)


def _scaled(leaves: list[Leaf], factor: float) -> list[Leaf]:
    return [
        replace(leaf, criterion=replace(leaf.criterion, points=leaf.criterion.points * factor))
        for leaf in leaves
    ]


def _weight_of(leaf: Leaf, weights: Any) -> float:
    if not isinstance(weights, dict):
        return read_number(weights, "dimension_weight")
    by_name = {plain_name(name): weight for name, weight in weights.items()}
    for section in reversed(leaf.sections):
        if plain_name(section) in by_name:
            return read_number(by_name[plain_name(section)], f"the dimension_weight of {section!r}")
    raise InputError(
        f"dimension_weight names no section that holds {shown(leaf.criterion.wording)}."
    )


def _require_penalties(section: str, leaves: Iterable[Leaf]) -> None:
    if plain_name(section) in _PENALTIES and any(leaf.criterion.points > 0 for leaf in leaves):
        raise InputError(
            f"the criteria under {section!r} would be rewarded. Give each negative points."
        )
