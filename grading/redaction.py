"""Clearing a redacted task's words from everything that grading keeps."""

from collections.abc import Callable
from typing import Any

from django.db.models import Model, QuerySet

from grading.models import Answer, Correction, Grade, Verdict
from tasks_app.models import Task


def scrub_grades(task: Task, scrub: Callable[[str], str], **_: Any) -> None:
    grades = Grade.objects.filter(version__task=task)
    answers = Answer.objects.filter(pk__in=grades.values("answer"))
    scrub_rows(grades, ["error"], scrub)
    scrub_rows(answers, ["text"], scrub)
    scrub_rows(Verdict.objects.filter(grade__in=grades), ["wording", "reasoning", "quote"], scrub)
    scrub_rows(Correction.objects.filter(answer__in=answers), ["wording", "note"], scrub)


def scrub_rows(rows: QuerySet[Any], fields: list[str], scrub: Callable[[Any], Any]) -> None:
    row: Model
    for row in rows.only(*fields):
        before = {name: getattr(row, name) for name in fields}
        after = {name: scrub(value) for name, value in before.items()}
        if after != before:
            rows.model.objects.filter(pk=row.pk).update(**after)
