"""The flags that follow from a task's own words."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tasks_app.content import SCENARIO, Content
from tasks_app.flags.personal import find_personal_data
from tasks_app.flags.wording import find_time_phrases, find_upload_phrases

# {field, text, label}. The field is question, reference_answer, rubric or sources.
Mark = dict[str, str]


@dataclass(frozen=True)
class Finding:
    kind: str
    # It never quotes the task, so it is safe in a log or a data card.
    message: str
    marks: list[Mark]


def findings_in(content: Content) -> list[Finding]:
    # A scenario's people, files and dates are made up, and are all inside it.
    if content.task_type == SCENARIO:
        return []
    personal = _marks(_personal_data(content))
    labels = ", ".join(dict.fromkeys(mark["label"] for mark in personal))
    uploads = (("question", text, "upload") for text in find_upload_phrases(content.question))
    times = (("question", text, "time") for text in find_time_phrases(content.question))
    findings = [
        Finding("personal_data", f"May hold personal data or a secret: {labels}.", personal),
        Finding("needs_upload", "Refers to a file that agents will not have.", _marks(uploads)),
        Finding("time_sensitive", "The right answer may change with time.", _marks(times)),
    ]
    return [finding for finding in findings if finding.marks]


def _personal_data(content: Content) -> Iterator[tuple[str, str, str]]:
    fields = {
        "question": content.question,
        "reference_answer": content.reference_answer,
        "rubric": "\n".join(f"{item.wording}\n{item.support}" for item in content.rubric),
        "sources": "\n".join(content.sources),
    }
    for field, text in fields.items():
        for passage, label in find_personal_data(text, is_question=field == "question"):
            yield field, passage, label


def _marks(found: Iterable[tuple[str, str, str]]) -> list[Mark]:
    return [
        {"field": field, "text": text, "label": label}
        for field, text, label in dict.fromkeys(found)
    ]
