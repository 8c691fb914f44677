"""Keeping steps small, so that a transcript is listed without reading its pages."""

from collections.abc import Iterable

from adr_site.db.prepared import insert_many
from adr_site.text import digest
from runs.models import Body, Step

_INLINE_LENGTH = 1000
_EXCERPT_LENGTH = 300


def set_texts(texts: Iterable[tuple[Step, str]]) -> None:
    """Give each step its text, storing the long ones apart. The caller saves the steps."""
    bodies = {}
    for step, text in texts:
        step.length = len(text)
        if len(text) <= _INLINE_LENGTH:
            step.excerpt, step.body = text, None
        else:
            body = Body(digest(text), text)
            step.excerpt, step.body = text[:_EXCERPT_LENGTH], body
            bodies[body.digest] = body
    # In one order, so that two writers of the same bodies cannot wait on each other.
    insert_many([bodies[key] for key in sorted(bodies)], unless_taken=True)
