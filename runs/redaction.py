"""Clearing a redacted task's words from its episodes."""

from collections.abc import Callable
from typing import Any

from grading.models import Answer
from grading.redaction import scrub_rows
from runs.bodies import set_texts
from runs.models import Body, Episode, Step
from tasks_app.models import Task


def scrub_episodes(task: Task, scrub: Callable[[str], str], **_: Any) -> None:
    def scrub_json(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: scrub_json(item) for name, item in value.items()}
        if isinstance(value, list):
            return [scrub_json(item) for item in value]
        return scrub(value) if isinstance(value, str) else value

    steps = Step.objects.filter(episode__task=task)
    scrub_rows(Episode.objects.filter(task=task), ["error"], scrub)
    scrub_rows(Answer.objects.filter(episode__task=task), ["text"], scrub)
    scrub_rows(steps, ["input", "metadata"], scrub_json)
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
