"""A difference, as a choice for a person. templates/review/parts/choice.html shows one."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from adr_site.errors import InputError
from adr_site.text import digest
from adr_site.web.template_filters import points
from review.editor.merging import CLASH, ORDER, Difference, Edits, criteria_by_part
from tasks_app.diff import Piece, diff_words

_LABELS = {"task_type": "Type", "question": "Question", ORDER: "Order of the criteria"}


@dataclass
class Option:
    value: Any
    # Who wants it, or what it is if nobody chose it.
    names: list[str] = field(default_factory=list)
    text: Sequence[Piece] = ()
    # A criterion's points, and what they were if that differs.
    points: float | str | None = None
    old_points: float | None = None
    note: str = ""

    @property
    def shown_points(self) -> str:
        """A draft's points may be half typed."""
        return points(self.points) if isinstance(self.points, int | float) else self.points or "?"


@dataclass(frozen=True)
class Choice:
    part: str
    label: str
    options: Sequence[Option]

    @property
    def marked_options(self) -> list[tuple[Option, str]]:
        """An option's mark stays the same while it says the same, wherever it is listed."""
        marks = (json.dumps([self.part, one.value], sort_keys=True) for one in self.options)
        return [(one, digest(mark)[:16]) for one, mark in zip(self.options, marks, strict=True)]

    def picked(self, picks: Mapping[str, int]) -> Any:
        index = picks.get(self.part)
        if index is None or not 0 <= index < len(self.options):
            raise InputError(f"Choose one of the options for “{self.label}”.")
        return self.options[index].value


def choice_for(difference: Difference, base: Edits, names: Sequence[str]) -> Choice:
    """Each side's value, then both changes where they can be combined, then the original."""
    offers = list(zip(difference.values, names, strict=True))
    for value, name in ((difference.combined, "Both changes"), (difference.base, "As it was")):
        if value is not CLASH and all(value != offered for offered, _ in offers):
            offers.append((value, name))

    options: list[Option] = []
    for value, name in offers:
        option = next((one for one in options if one.value == value), None)
        if option is None:
            options.append(option := _option(difference, value, base))
        option.names.append(name)
    return Choice(difference.part, _label(difference, base), options)


def _label(difference: Difference, base: Edits) -> str:
    if not difference.is_criterion:
        return _LABELS[difference.part]
    parts = list(criteria_by_part(base))
    return f"Criterion {parts.index(difference.part) + 1}" if difference.base else "New criterion"


def _option(difference: Difference, value: Any, base: Edits) -> Option:
    old = difference.base
    note = "unchanged" if value == old else ""
    if difference.part == ORDER:
        return Option(value, text=_order(old, value, base), note=note)
    if not difference.is_criterion:
        return Option(value, text=diff_words(old, value), note=note)
    text = diff_words(old["criterion"] if old else "", value["criterion"] if value else "")
    if value is None:
        return Option(value, text=text, note="deleted" if old else "not added")
    if old and old.get("support") != value.get("support"):
        note = "with another supporting passage"
    old_points = old["points"] if old and old["points"] != value["points"] else None
    return Option(value, [], text, value["points"], old_points, note if old else "added")


def _order(old: Sequence[str], new: Sequence[str], base: Edits) -> Sequence[Piece]:
    criteria = criteria_by_part(base)
    lines = {
        part: f"{number}. {item['criterion']}\n"
        for number, (part, item) in enumerate(criteria.items(), 1)
    }
    moved = [index for index, part in enumerate(new) if part != old[index]]
    shown = new[moved[0] : moved[-1] + 1] if moved else []
    return [Piece("same", lines[part]) for part in shown]
