"""The flags that follow from a task's own words."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from urllib.parse import unquote

from tasks_app.content import SCENARIO, Content, repeated_criteria
from tasks_app.flags.personal import find_personal_data
from tasks_app.flags.wording import find_time_phrases, find_upload_phrases

# {field, text, label}. The field is one of a task's record, such as question or rubric.
Mark = dict[str, str]

_REPEATED = "A criterion stands more than once, so it counts more than once."


@dataclass(frozen=True)
class Finding:
    kind: str
    # It never quotes the task, so it is safe in a log or a data card.
    message: str
    marks: list[Mark]


def findings_in(content: Content, key: str = "", reasons: Iterable[str] = ()) -> list[Finding]:
    """`key` is the task's id, and `reasons` are those for which it has been excluded."""
    # A scenario's people, files and dates are made up, and are all inside it.
    if content.task_type == SCENARIO:
        return []
    personal = _marks(_personal_data(content, key, reasons))
    labels = ", ".join(dict.fromkeys(mark["label"] for mark in personal))
    uploads = (("question", text, "upload") for text in find_upload_phrases(content.question))
    times = (("question", text, "time") for text in find_time_phrases(content.question))
    repeats = (("rubric", text, "repeat") for text in repeated_criteria(content.rubric))
    findings = [
        Finding("personal_data", f"May hold personal data or a secret: {labels}.", personal),
        Finding("needs_upload", "Refers to a file that agents will not have.", _marks(uploads)),
        Finding("time_sensitive", "The right answer may change with time.", _marks(times)),
        Finding("repeated_criterion", _REPEATED, _marks(repeats)),
    ]
    return [finding for finding in findings if finding.marks]


def _personal_data(
    content: Content, key: str, reasons: Iterable[str]
) -> Iterator[tuple[str, str, str]]:
    """Every field of text that a release or an export holds."""
    rubric = (f"{item.wording}\n{item.support}\n{_scanned(item.id)}" for item in content.rubric)
    fields = {
        "question": content.question,
        "reference_answer": content.reference_answer,
        "rubric": "\n".join(rubric),
        "sources": unquote("\n".join(content.sources)).replace("\0", " "),
        "id": _scanned(key),
        "exclusion_reason": "\n".join(reasons),
    }
    for field, text in fields.items():
        for passage, label in find_personal_data(text, is_question=field == "question"):
            yield field, passage, label


def _scanned(id_: str) -> str:
    """A plain number is a serial one, though one in ten of the right length passes for a card's."""
    return "" if id_.isdigit() else id_


def _marks(found: Iterable[tuple[str, str, str]]) -> list[Mark]:
    return [
        {"field": field, "text": text, "label": label}
        for field, text, label in dict.fromkeys(found)
    ]
