"""Sheets that have one row for each criterion."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from adr_site.errors import InputError, option
from adr_site.files.columns import is_blank
from adr_site.files.reading import Row
from tasks_app.content import Criterion
from tasks_app.imports.cell_shapes import read_question
from tasks_app.imports.rubric_shapes import Leaf, read_leaf
from tasks_app.limits import check_rubric_size
from tasks_app.records import read_id
from tasks_app.words import plain

# Every row of a task that has one of these must have the same.
_OF_THE_TASK = ("task_type", "question", "reference_answer", "sources", "asked_at", "status")
_TOTAL_WORDS = {"total", "totals", "subtotal", "sum", "max", "maximum", "totale", "totaal", "summe"}
_TOTAL_WORDS |= {"gesamt", "somme", "suma", "итого", "合计", "总计", "总分", "合計", "합계"}
_BESIDE_TOTAL = {"grand", "sub", "of", "for", "all", "task", "tasks", "overall", "positive"}
_BESIDE_TOTAL |= {"points", "pts", "score", "marks", "weight", "weights", "possible", "available"}
_BESIDE_TOTAL |= {"out", "rubric", "section"}


@dataclass
class TaskRows:
    """A task's first row, and the criteria of all its rows."""

    row: Row
    leaves: list[Leaf] = field(default_factory=list)


class Sheet:
    """Joins rows into tasks, by their id or else their question."""

    def __init__(self) -> None:
        # The places of the rows that only add up those above them.
        self.totals: list[str] = []
        self._by_id: dict[str, TaskRows] = {}
        self._by_question: dict[str, list[TaskRows]] = {}
        self._last: TaskRows | None = None
        self._points: list[float] = []
        self._last_total_at = 0

    def add(self, row: Row, leaf: Leaf) -> TaskRows | None:
        """Returns the row's task, if it is a new one."""
        key, question = read_id(row.values), plain(read_question(row))
        known = self._task_of(key, question)
        if self._is_total(leaf, known):
            self.totals.append(row.place)
            self._last_total_at = len(self._points)
            return None
        self._last = task = known or TaskRows(row)
        if known is None:
            self._by_question.setdefault(question, []).append(task)
        if key:
            self._by_id[key] = task
        _require_agreement(task.row, row)
        task.leaves.append(leaf)
        check_rubric_size(len(task.leaves))
        self._points.append(leaf.criterion.points)
        return None if known else task

    def add_whole(self, row: Row, leaves: list[Leaf]) -> TaskRows:
        """A row with its whole rubric, which may come from a sheet and end in its total."""
        points = [leaf.criterion.points for leaf in leaves]
        last = leaves[-1].criterion if len(leaves) > 2 else None
        # A criterion that has an id was meant as one, as in our own exports.
        if last and not last.id and _says_total(last) and _adds_up(points[:-1], last.points):
            self.totals.append(row.place)
            leaves = leaves[:-1]
        self._last = TaskRows(row, list(leaves))
        return self._last

    def doubt(self) -> tuple[str, str] | None:
        """The place of a row that a slip in its id may have cut off, and the complaint."""
        for first, *others in self._by_question.values():
            for other in others:
                if 1 in (len(first.leaves), len(other.leaves)):
                    return other.row.place, (
                        f"it has the question of {first.row.place} under another id. Give a "
                        f"task's rows one id, or ignore the ids with {option('column', 'id=')}"
                    )
        return None

    def _task_of(self, key: str, question: str) -> TaskRows | None:
        # Merged cells leave the id, the question or both empty on all but a task's first row.
        if key in self._by_id:
            return self._by_id[key]
        alike = self._by_question.get(question, []) if question else [self._last]
        for task in reversed(alike):
            if task and (not key or plain(key) == plain(read_id(task.row.values))):
                return task
        return None

    def _is_total(self, leaf: Leaf, task: TaskRows | None) -> bool:
        key = read_id(task.row.values) if task else ""
        if not self._points or not _says_total(leaf.criterion, key):
            return False
        own = [one.criterion.points for one in task.leaves] if task else []
        spans = (own, self._points[self._last_total_at :], self._points)
        if any(_adds_up(span, leaf.criterion.points) for span in spans):
            return True
        raise InputError(
            f"{leaf.criterion.wording!r} looks like a total, but the points above it do not add up "
            f"to {leaf.points}. Remove the row, or reword it if it is a criterion."
        )


def lone_criterion(values: dict[str, Any]) -> Leaf | None:
    """The row's criterion, unless it holds a whole rubric or none."""
    rubric = values.get("rubric")
    is_wording = isinstance(rubric, str) and not rubric.lstrip().startswith(("[", "{"))
    if is_wording and not is_blank(values.get("points")) and "criterion" not in values:
        values["criterion"] = values.pop("rubric")
    if not is_blank(values.get("rubric")) or "criterion" not in values:
        return None
    if is_blank(values["criterion"]) and is_blank(values.get("points")):
        return None
    return read_leaf({**values, "id": values.get("criterion_id")})


def _says_total(criterion: Criterion, key: str = "") -> bool:
    """It may name its task, its section or its own points. Any other figure is a fact to check."""
    wording = re.sub(r"\bsection \w+(?= (sub)?total)", "", plain(criterion.wording))
    own = f"{plain(key)} {criterion.points:g}"
    words, own_words = (set(re.findall(r"[^\W_]+", text)) for text in (wording, own))
    return bool(words & _TOTAL_WORDS) and words <= _TOTAL_WORDS | _BESIDE_TOTAL | own_words


def _adds_up(points: Iterable[float], total: float) -> bool:
    """With its penalties or without them."""
    given = list(points)
    sums = math.fsum(given), math.fsum(one for one in given if one > 0)
    return any(math.isclose(one, total) for one in sums)


def _require_agreement(first: Row, row: Row) -> None:
    for name in _OF_THE_TASK:
        value = row.values.get(name)
        if not is_blank(value) and plain(str(value)) != plain(str(first.values.get(name))):
            raise InputError(f"its {name} differs from that of the same task on {first.place}.")
