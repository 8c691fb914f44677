"""The task record of files and of the API, to and from Content."""

from collections.abc import Mapping, Sequence
from typing import Any

from adr_site.errors import InputError
from adr_site.files.dates import read_moment
from adr_site.files.values import read_number, read_text, shown
from tasks_app.content import Content, Criterion


def content_from_record(record: Mapping[str, Any]) -> Content:
    asked_at = record.get("asked_at")
    return Content(
        task_type=read_text(record, "task_type", required=True).strip().lower(),
        question=read_text(record, "question", required=True),
        rubric=rubric_from_records(_read_list(record, "rubric")),
        reference_answer=read_text(record, "reference_answer"),
        sources=_read_sources(record),
        asked_at=None if asked_at in (None, "") else read_moment(asked_at, "asked_at"),
    )


def content_to_record(content: Content) -> dict[str, Any]:
    return {
        "task_type": content.task_type,
        "question": content.question,
        "rubric": rubric_to_records(content.rubric),
        "reference_answer": content.reference_answer,
        "sources": list(content.sources),
        "asked_at": content.asked_at.isoformat() if content.asked_at else None,
    }


def rubric_from_records(records: Sequence[Any]) -> tuple[Criterion, ...]:
    rubric = []
    for number, record in enumerate(records, 1):
        try:
            rubric.append(read_criterion(record))
        except InputError as error:
            raise InputError(f"criterion {number}: {error}") from error
    return tuple(rubric)


def rubric_to_records(rubric: Sequence[Criterion]) -> list[dict[str, Any]]:
    return [
        {"id": item.id, "criterion": item.wording, "points": item.points}
        | ({"support": item.support} if item.support else {})
        for item in rubric
    ]


def read_id(record: Mapping[str, Any]) -> str:
    value = record.get("id")
    # pandas turns whole numbers into floats when some are missing.
    if type(value) is int or (type(value) is float and value.is_integer()):
        return str(int(value))
    return read_text(record, "id").strip()


def read_criterion(record: Any) -> Criterion:
    if not isinstance(record, Mapping):
        raise InputError(f"it must have a criterion and points, not be {shown(record)}.")
    return Criterion(
        wording=read_text(record, "criterion", required=True),
        points=read_number(record.get("points"), "points"),
        id=read_id(record),
        support=read_text(record, "support"),
    )


def _read_list(record: Mapping[str, Any], field: str) -> Sequence[Any]:
    value = record.get(field)
    if not isinstance(value, list | None):
        raise InputError(f"{field} must be a list, not {shown(value)}.")
    return value or []


def _read_sources(record: Mapping[str, Any]) -> tuple[str, ...]:
    sources = _read_list(record, "sources")
    if not all(isinstance(source, str) for source in sources):
        raise InputError("sources must be a list of URLs.")
    return tuple(sources)
