"""Clearing a redacted task's words from the label sets."""

from collections.abc import Callable
from typing import Any

from grading.models import Answer
from grading.redaction import scrub_rows
from runs.audit.models import Item, Ruling
from tasks_app.models import Task
from tasks_app.redaction import questions_of


def scrub_labels(task: Task, scrub: Callable[[str], str], **_: Any) -> None:
    # Labels may have been imported before their task was. They are known by its question.
    strays = Item.objects.filter(task=None)
    asked = strays.values_list("question", flat=True).distinct()
    strays.filter(question__in=questions_of(task, asked, scrub)).update(task=task)

    items = Item.objects.filter(task=task)
    scrub_rows(items, ["question", "wording"], scrub)
    scrub_rows(Answer.objects.filter(pk__in=items.values("answer")), ["text"], scrub)
    scrub_rows(Ruling.objects.filter(item__in=items), ["reasoning"], scrub)
