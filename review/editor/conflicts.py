"""Bringing edits together with a newer version or another draft, without overwriting either."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from review.editor.choices import Choice, choice_for
from review.editor.drafts import version_of
from review.editor.edits import edits_of, scrubbed
from review.editor.merging import CLASH, Edits, assemble, differences
from tasks_app.content import Content
from tasks_app.diff import Diff, diff_contents
from tasks_app.models import Task
from tasks_app.redaction import scrubber_for


@dataclass(frozen=True)
class Merge:
    # What changed in the task meanwhile.
    diff: Diff
    # Where that meets the edits.
    clashes: Sequence[Choice]
    # None until every clash has been settled.
    edits: Edits | None


def merge_edits(task: Task, number: int, edits: Edits, picks: Mapping[str, int]) -> Merge:
    """`edits` were made to version `number`. `picks` holds an option's index for each clash."""
    old, new = version_of(task, number).content, task.latest.content
    sides = {
        "Yours": scrubbed(edits, scrubber_for(task)),
        f"Version {task.latest.number}": edits_of(new),
    }
    return _merge(old, new, sides, picks, ask_about_all=False)


def merge_drafts(
    task: Task, number: int, edits: Edits, other: Edits, picks: Mapping[str, int]
) -> Merge:
    """Both were made to version `number`, and so is the result."""
    content, scrub = version_of(task, number).content, scrubber_for(task)
    sides = {"This draft": scrubbed(edits, scrub), "The other draft": scrubbed(other, scrub)}
    # One may have grown out of the other, so combining them unasked could bring back what was
    # half typed or taken back.
    return _merge(content, content, sides, picks, ask_about_all=True)


def _merge(
    old: Content,
    new: Content,
    named: Mapping[str, Edits],
    picks: Mapping[str, int],
    *,
    ask_about_all: bool,
) -> Merge:
    base, sides = edits_of(old), list(named.values())
    found = differences(base, sides)
    asked = [one for one in found if ask_about_all or one.combined is CLASH]
    clashes = [choice_for(one, base, list(named)) for one in asked]
    if clashes and not picks:
        return Merge(diff_contents(old, new), clashes, None)
    chosen = {one.part: one.combined for one in found}
    chosen |= {clash.part: clash.picked(picks) for clash in clashes}
    return Merge(diff_contents(old, new), clashes, assemble(base, sides, chosen))
