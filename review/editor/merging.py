"""Comparing and combining several people's edits of one task, part by part.

Edits are the fields that a reviewer can change: {task_type, question, rubric}, as in a task record.
They may be half typed, so nothing here requires a valid task.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from adr_site.text import digest

Edits = dict[str, Any]

FIELDS = ("task_type", "question")
ORDER = "order"
# What `Difference.combined` is when two people changed the same thing in different ways.
CLASH = object()


@dataclass(frozen=True)
class Difference:
    """A part on which the sides differ: a field, a criterion (None where absent) or the order."""

    part: str
    base: Any
    values: Sequence[Any]

    @property
    def is_criterion(self) -> bool:
        return self.part not in (*FIELDS, ORDER)

    @property
    def combined(self) -> Any:
        """The value that keeps everyone's change, or CLASH."""
        return _combined(self.base, self.values)


def differences(base: Edits, sides: Sequence[Edits]) -> list[Difference]:
    original, parts = _parts(base), [_parts(side) for side in sides]
    found = [
        Difference(name, original.get(name), [side.get(name) for side in parts])
        for name in _interleaved(list(original), parts)
    ]
    orders = [_shared_order(side, [original, *parts]) for side in parts]
    found.append(Difference(ORDER, _shared_order(original, parts), orders))
    return [item for item in found if any(value != item.values[0] for value in item.values)]


def assemble(base: Edits, sides: Sequence[Edits], chosen: Mapping[str, Any]) -> Edits:
    """What the sides agree on, with the `chosen` value for each of their differences."""
    original, parts = _parts(base), [_parts(side) for side in sides]
    values = parts[0] | dict(chosen)
    order = chosen.get(ORDER) or _shared_order(parts[0], [original, *parts])
    # The side whose order was chosen knows best where the other criteria go.
    guides = sorted(parts, key=lambda side: _shared_order(side, [original, *parts]) != order)
    names = _interleaved([*FIELDS, *order], [*guides, original])
    rubric = [values[name] for name in names if name not in FIELDS and values.get(name)]
    return {name: values[name] for name in FIELDS} | {"rubric": rubric}


def criteria_by_part(edits: Edits) -> dict[str, dict[str, Any]]:
    """A new criterion has no id yet, so it is known by its wording."""
    seen: Counter[str] = Counter()
    criteria = {}
    for item in edits["rubric"]:
        # Hashed, because a part's name must come back unchanged from a form.
        name = f"id:{item['id']}" if item.get("id") else f"new:{digest(item['criterion'])[:16]}"
        seen[name] += 1
        criteria[f"{seen[name]}:{name}"] = item
    return criteria


def _parts(edits: Edits) -> dict[str, Any]:
    return {name: edits[name] for name in FIELDS} | criteria_by_part(edits)


def _shared_order(side: Mapping[str, Any], others: Sequence[Mapping[str, Any]]) -> list[str]:
    return [name for name in side if name not in FIELDS and all(name in o for o in others)]


def _interleaved(order: list[str], sides: Sequence[Mapping[str, Any]]) -> list[str]:
    """`order`, with every other part placed after the one that it follows on its own side."""
    names = list(order)
    for side in sides:
        position = 0
        for name in side:
            if name not in names:
                names.insert(position, name)
            position = names.index(name) + 1
    return names


def _combined(base: Any, values: Sequence[Any]) -> Any:
    changed = [value for value in values if value != base]
    if all(value == changed[0] for value in changed):
        return changed[0] if changed else base
    if not all(isinstance(value, dict) for value in (base, *changed)):
        return CLASH
    # One person may have reworded a criterion that another reweighted.
    fields = dict.fromkeys(field for value in (base, *changed) for field in value)
    merged = {f: _combined(base.get(f), [value.get(f) for value in changed]) for f in fields}
    if CLASH in merged.values():
        return CLASH
    return {field: value for field, value in merged.items() if value is not None}
