"""Between a task's content and the part of it that a reviewer can edit."""

from collections.abc import Callable
from dataclasses import replace

from adr_site.errors import InputError
from review.editor.merging import Edits
from tasks_app.content import READ_ONLY, SCENARIO, Content
from tasks_app.limits import check_limits
from tasks_app.records import rubric_from_records, rubric_to_records
from tasks_app.redaction.scrubbing import Scrubber


def edits_of(content: Content) -> Edits:
    return {
        "task_type": content.task_type,
        "question": content.question,
        "rubric": rubric_to_records(content.rubric),
    }


def edited(content: Content, edits: Edits | None) -> Content:
    """`content` with the edits made. Raises InputError if that is not a valid task."""
    if edits is None:
        return content
    result = replace(
        content,
        task_type=edits["task_type"],
        question=edits["question"],
        rubric=rubric_from_records(edits["rubric"]),
    )
    if SCENARIO in (content.task_type, result.task_type) and result != content:
        raise InputError(READ_ONLY)
    check_limits(result, content)
    return result


def is_valid(content: Content, edits: Edits | None) -> bool:
    try:
        edited(content, edits)
    except InputError:
        return False
    return True


def scrubbed(edits: Edits, scrub: Scrubber) -> Edits:
    rewrites: dict[str, Callable[[str], str]] = {
        "criterion": scrub,
        "support": scrub,
        "id": scrub.id,
    }
    rubric = [
        item | {name: rewrite(item[name]) for name, rewrite in rewrites.items() if item.get(name)}
        for item in edits["rubric"]
    ]
    return edits | {"question": scrub(edits["question"]), "rubric": rubric}
