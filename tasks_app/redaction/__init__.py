"""Removing personal data from a task for good. Nothing else rewrites history."""

from tasks_app.redaction.leftovers import flag_leftovers_in
from tasks_app.redaction.memory import (
    finder_by_old_question,
    questions_of,
    renamed_ids,
    scrubber_for,
)
from tasks_app.redaction.places import find_places
from tasks_app.redaction.redacting import redact_again, redact_all_again, redact_task

__all__ = [
    "find_places",
    "finder_by_old_question",
    "flag_leftovers_in",
    "questions_of",
    "redact_again",
    "redact_all_again",
    "redact_task",
    "renamed_ids",
    "scrubber_for",
]
