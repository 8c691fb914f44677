"""Clearing a redacted task's words from its episodes."""

from collections.abc import Callable
from typing import Any

from django.db.models import Q

from grading.models import Answer
from grading.redaction import scrub_rows
from runs.bodies import set_texts
from runs.imports.scrubbing import scrub_json
from runs.models import Body, Episode, Step
from tasks_app.models import Task
from tasks_app.redaction import questions_of


def scrub_episodes(task: Task, scrub: Callable[[str], str], **_: Any) -> None:
    # A transcript may have been imported before its task was.
    strays = Episode.objects.filter(task=None)
    asked = strays.values_list("unmatched_question", flat=True).distinct()
    own = strays.filter(unmatched_question__in=questions_of(task, asked, scrub))
    named = strays.filter(unmatched_task_id=task.key)
    ids = [*own.values_list("pk", flat=True), *named.values_list("pk", flat=True)]
    episodes = Episode.objects.filter(Q(task=task) | Q(pk__in=ids))

    steps = Step.objects.filter(episode__in=episodes)
    scrub_rows(episodes, ["error", "unmatched_question"], scrub)
    scrub_rows(Answer.objects.filter(episode__in=episodes), ["text"], scrub)
    # Other episodes must get a page as the archive has it, and not a copy with holes.
    steps.exclude(fetch_key=None).update(fetch_key=None)
    scrub_rows(steps, ["input", "metadata"], lambda value: scrub_json(value, scrub))
    for pk in list(steps.values_list("pk", flat=True)):
        _scrub_text(Step.objects.select_related("body").get(pk=pk), scrub)


def _scrub_text(step: Step, scrub: Callable[[str], str]) -> None:
    old_body, text = step.body_id, scrub(step.text)
    if text == step.text:
        return
    set_texts([(step, text)])
    step.save(update_fields=["excerpt", "body", "length"])
    # A page that another task's episode also fetched is that episode's record, and stays.
    if old_body and not Step.objects.filter(body=old_body).exists():
        Body.objects.filter(pk=old_body).delete()
