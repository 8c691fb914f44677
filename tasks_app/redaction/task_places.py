"""The places of a task's own words: its versions and its history."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from tasks_app.content import Content
from tasks_app.flags.duplicates import twin_message
from tasks_app.models import Flag, HeldBack, Import, Release, RubricCheck, Task, Version
from tasks_app.redaction.places import Place, Subject, as_texts
from tasks_app.redaction.scrubbing import Scrubber

# What people call each part of a version. The keys are the fields that a flag's marks name.
VERSION_PARTS = {
    "question": "the question",
    "reference_answer": "the reference answer",
    "rubric": "the rubric",
    "sources": "the sources",
}


def find_places(subject: Subject) -> Iterator[Place]:
    if (task := subject.task) is None:
        return
    versions, itself = task.versions.all(), Task.objects.filter(pk=task.pk)
    for part, name in VERSION_PARTS.items():
        rewrite = partial(_rewrite_versions, part)
        yield Place(name, versions.filter(pk=task.latest.pk), rewrite_rows=rewrite)
        yield Place("an earlier version", versions.exclude(pk=task.latest.pk), {}, rewrite)
    yield Place("the task's id", itself, rewrite_rows=_rename)
    yield Place("the history", versions, as_texts("note"))
    yield Place("the history", itself, as_texts("exclusion_reason"))
    yield Place("the history", task.status_changes.all(), as_texts("reason"))
    yield Place("its import's name", Import.objects.filter(pk=task.batch_id), as_texts("name"))
    yield Place("a release's note", HeldBack.objects.filter(task=task), as_texts("reason"))
    checks = RubricCheck.objects.filter(version__task=task)
    yield Place("a rubric's check", checks, {"problems": _problems})


def scrubbed_part(content: Content, part: str, scrub: Scrubber) -> Content:
    if part == "rubric":
        return replace(content, rubric=scrub.rubric(content.rubric))
    value = getattr(content, part)
    changes: dict[str, Any] = {
        part: tuple(map(scrub, value)) if part == "sources" else scrub(value)
    }
    return replace(content, **changes)


def _rewrite_versions(part: str, versions: QuerySet[Version], scrub: Scrubber) -> bool:
    changed = []
    for version in versions.all():
        if (content := scrubbed_part(version.content, part, scrub)) != version.content:
            version.content = content
            version.save()
            changed.append(version)
    _mark_releases(changed)
    return bool(changed)


def _rename(tasks: QuerySet[Task], scrub: Scrubber) -> bool:
    for task in tasks.all():
        if (key := scrub.id(task.key)) != task.key:
            tasks.update(key=key)
            Flag.objects.filter(twin=task).update(message=twin_message(key))
            _mark_releases(list(task.versions.all()))
            return True
    return False


def _mark_releases(versions: list[Version]) -> None:
    if versions:
        Release.objects.filter(items__version__in=versions).update(redacted_at=timezone.now())


def _problems(problems: list[dict[str, str]], scrub: Scrubber) -> list[dict[str, str]]:
    rewrites: dict[str, Callable[[str], str]] = {"message": scrub, "criterion_id": scrub.id}
    return [{name: rewrites.get(name, str)(one[name]) for name in one} for one in problems]
