"""The tasks in a file, under whatever names and shapes another team gave them."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from adr_site.errors import InputError
from adr_site.files.columns import Column, is_blank
from adr_site.files.dates import read_moment
from adr_site.files.options import ReadOptions
from adr_site.files.reading import Row, blamed_on, read_rows
from adr_site.files.values import is_missing, read_nested, read_text, shown
from adr_site.text import count_of, digest
from tasks_app.cell_shapes import read_question, read_sources
from tasks_app.content import TASK_TYPES, Content, Criterion, check_id
from tasks_app.models import Status
from tasks_app.records import read_criterion, read_id
from tasks_app.rubric_shapes import read_rubric

DEFAULT_TASK_TYPE = "research"

COLUMNS = (
    Column("id", ("task_id", "sample_id", "prompt_id", "question_id", "qid", "uid", "uuid")),
    Column("task_type", ("type",)),
    Column("question", ("prompt", "problem", "query", "input", "messages", "content.task"), True),
    Column(
        "rubric",
        (
            "rubrics",
            "criteria",
            "criterions",
            "must_have",
            "reward_model.rubrics",
            "content.rubric",
        ),
    ),
    Column(
        "reference_answer",
        (
            *("reference", "answer", "ideal_answer", "gold_answer", "free_form_answer"),
            "ideal_completions_data.ideal_completion",
        ),
    ),
    Column("sources", ("urls", "source_urls", "citations")),
    Column("asked_at", ("asked", "asked_on", "date")),
    Column("status"),
    Column("exclusion_reason"),
    # For a sheet with one row for each criterion. They also name the fields inside a rubric.
    Column("criterion", ("requirement",)),
    Column("points", ("weight",)),
    Column("criterion_id"),
    Column("dimension_weight"),
)
_CONTENT_FIELDS = ("task_type", "question", "rubric", "reference_answer", "sources", "asked_at")


@dataclass(frozen=True)
class TaskRow:
    place: str
    key: str
    content: Content
    # The fields of the content that the file has. It says nothing of the others.
    given: tuple[str, ...]
    status: Status
    exclusion_reason: str

    def over(self, content: Content) -> Content:
        return replace(content, **{name: getattr(self.content, name) for name in self.given})


def read_tasks(
    path: Path, options: ReadOptions, *, task_type: str = DEFAULT_TASK_TYPE, id_prefix: str = ""
) -> list[TaskRow]:
    inner = {name: options.columns.get(name, "") for name in ("criterion", "points")}
    # The file need have no column of these names, as they may be the fields of its rubrics.
    columns = [
        replace(column, aliases=(inner[column.name],)) if inner.get(column.name) else column
        for column in COLUMNS
    ]
    outer = {name: header for name, header in options.columns.items() if not inner.get(name)}
    rows = read_rows(path, columns, replace(options, columns=outer))

    tasks: dict[str, TaskRow] = {}
    made_ids: Counter[str] = Counter()
    for row in _one_row_a_task(path, rows, inner):
        with blamed_on(path, row.place):
            content = _content(row, task_type, options.date_order)
            key = id_prefix + (read_id(row.values) or _stable_id(content.question, made_ids))
            check_id(key)
            if key in tasks:
                raise InputError(f"the id {key!r} is already used on {tasks[key].place}.")
            tasks[key] = TaskRow(
                row.place,
                key,
                content,
                tuple(name for name in _CONTENT_FIELDS if _is_given(row, name)),
                Status(_choice(row, "status", Status.values) or Status.CANDIDATE),
                read_text(row.values, "exclusion_reason"),
            )
    if not tasks:
        raise InputError(f"{path.name} holds no tasks.")
    if made_ids:
        options.note(f"Made an id from the question for {count_of(made_ids.total(), 'task')}.")
    return list(tasks.values())


def _one_row_a_task(path: Path, rows: Iterable[Row], names: Mapping[str, str]) -> list[Row]:
    """Read each rubric. Rows of one criterion each are joined by their id, or their question."""
    tasks: list[Row] = []
    task_named: dict[str, Row] = {}
    above: Row | None = None
    for row in rows:
        values = row.values
        with blamed_on(path, row.place):
            criterion = _lone_criterion(values)
            if criterion is None:
                if "rubric" in values:
                    weights = read_nested(values.get("dimension_weight"), "dimension_weight")
                    values["rubric"] = read_rubric(values["rubric"], names, weights)
                tasks.append(row)
                above = row
                continue
            name = read_id(values) or _plain(read_question(row))
            # Merged cells leave the id and the question empty on all but a task's first row.
            task = above = task_named.setdefault(name, row) if name or above is None else above
            if task is row:
                values["rubric"] = ()
                tasks.append(row)
            _require_agreement(task, row)
            task.values["rubric"] = (*task.values.get("rubric", ()), criterion)
    return tasks


def _lone_criterion(values: dict[str, Any]) -> Criterion | None:
    rubric = values.get("rubric")
    is_wording = isinstance(rubric, str) and not rubric.lstrip().startswith(("[", "{"))
    if is_wording and not is_blank(values.get("points")) and "criterion" not in values:
        values["criterion"] = values.pop("rubric")
    if not is_blank(values.get("rubric")) or "criterion" not in values:
        return None
    if is_blank(values["criterion"]) and is_blank(values.get("points")):
        return None
    return read_criterion({**values, "id": values.get("criterion_id")})


def _require_agreement(task: Row, row: Row) -> None:
    for name in {*_CONTENT_FIELDS, "status"} - {"rubric"}:
        value = row.values.get(name)
        if not is_blank(value) and _plain(value) != _plain(task.values.get(name)):
            raise InputError(f"its {name} differs from that of the same task on {task.place}.")


def _content(row: Row, default_type: str, date_order: str) -> Content:
    asked_at = row.values.get("asked_at")
    return Content(
        task_type=_choice(row, "task_type", TASK_TYPES) or default_type,
        question=read_question(row),
        rubric=row.values.get("rubric", ()),
        reference_answer=read_text(row.values, "reference_answer"),
        sources=tuple(read_sources(row.values.get("sources"))),
        asked_at=None if is_missing(asked_at) else read_moment(asked_at, "asked_at", date_order),
    )


def _is_given(row: Row, name: str) -> bool:
    return not is_missing(row.values.get(name)) if name == "task_type" else name in row.values


def _choice(row: Row, name: str, choices: Iterable[str]) -> str:
    value = row.values.get(name)
    if is_missing(value):
        return ""
    if (choice := str(value).strip().lower()) in choices:
        return choice
    raise InputError(
        f"{name} must be {' or '.join(choices)}, not {shown(value)}. "
        f"If the column means something else, ignore it with --column {name}="
    )


def _plain(value: Any) -> str:
    """The same however a program has spaced or composed the text."""
    return " ".join(unicodedata.normalize("NFKC", str(value)).casefold().split())


def _stable_id(question: str, made: Counter[str]) -> str:
    key = f"q-{digest(_plain(question))[:12]}"
    made[key] += 1
    return key if made[key] == 1 else f"{key}-{made[key]}"
