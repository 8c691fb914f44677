"""What a version of a task says, as plain values that check themselves."""

import json
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from adr_site.errors import InputError
from adr_site.text import digest, shorten
from tasks_app.words import plain

TASK_TYPES = ("search", "research")
# A task that is judged by what the agent does. Its criteria are its oracle events, and read-only.
SCENARIO = "gaia2"
ALL_TYPES = (*TASK_TYPES, SCENARIO)
READ_ONLY = (
    "A scenario cannot be edited here, as its file decides the reward. "
    "Exclude it, or change the file and run `adr import_scenarios` again."
)
# How many criteria a rubric usually has. This is advice to reviewers, never a limit.
USUAL_RUBRIC_SIZE = {"search": (5, 12), "research": (10, 20)}
MAX_ID_LENGTH = 200
# Far above any real weight, and far enough below the largest float that no sum overflows.
MAX_POINTS = 1e9


@dataclass(frozen=True)
class Criterion:
    """A negative criterion describes an error, and "met" means that the answer makes it."""

    wording: str
    points: float
    # The same in every version of a task. Empty until the criterion is first saved.
    id: str = ""
    # The passage of the reference answer that the criterion rests on.
    support: str = ""

    def __post_init__(self) -> None:
        if not self.wording.strip():
            raise InputError("its wording is empty.")
        if not self.points or not abs(self.points) <= MAX_POINTS:
            raise InputError(
                f"points must be a number other than 0, within ±{MAX_POINTS:,.0f}, "
                f"not {self.points}."
            )
        if self.id:
            check_id(self.id)
        object.__setattr__(self, "wording", self.wording.strip())
        object.__setattr__(self, "points", float(self.points))


@dataclass(frozen=True)
class Content:
    task_type: str
    question: str
    rubric: tuple[Criterion, ...] = ()
    reference_answer: str = ""
    sources: tuple[str, ...] = ()
    asked_at: datetime | None = None

    def __post_init__(self) -> None:
        if self.task_type not in ALL_TYPES:
            raise InputError(
                f"task_type must be {' or '.join(TASK_TYPES)}, not {shorten(self.task_type, 40)!r}."
            )
        if not self.question.strip():
            raise InputError("the question is empty.")
        if self.rubric and not positive_points(self.rubric):
            raise InputError("the rubric has only penalties, so no answer could earn a reward.")
        ids = Counter(criterion.id for criterion in self.rubric if criterion.id)
        if repeated := [id_ for id_, count in ids.items() if count > 1]:
            raise InputError(f"two criteria have the id {repeated[0]!r}.")

    def fingerprint(self) -> str:
        """Equal for contents that differ in nothing but their criteria's ids."""
        rubric = [(item.wording, item.points, item.support) for item in self.rubric]
        asked_at = self.asked_at and self.asked_at.timestamp()
        parts = [self.task_type, self.question, rubric, self.reference_answer, self.sources]
        return digest(json.dumps([*parts, asked_at]))


def positive_points(rubric: Iterable[Criterion]) -> float:
    return math.fsum(criterion.points for criterion in rubric if criterion.points > 0)


def repeated_criteria(rubric: Iterable[Criterion]) -> list[str]:
    """The wordings that stand more than once, and so count more than once."""
    spellings: dict[str, list[str]] = {}
    for criterion in rubric:
        spellings.setdefault(plain(criterion.wording).rstrip("."), []).append(criterion.wording)
    return [same[0] for same in spellings.values() if len(same) > 1]


def check_id(value: str) -> None:
    """Ids appear in addresses, where a browser would swallow a "." or ".." between slashes."""
    if not value.strip() or len(value) > MAX_ID_LENGTH:
        raise InputError(f"an id must have 1 to {MAX_ID_LENGTH} characters.")
    if any(unicodedata.category(character) == "Cc" for character in value):
        raise InputError(f"the id {value!r} holds a control character.")
    if {".", ".."} & set(value.split("/")):
        raise InputError(f"the id {value!r} cannot be part of an address.")


def with_criterion_ids(content: Content, history: Sequence[Sequence[Criterion]]) -> Content:
    """Give an id to each criterion that lacks one. `history` is the task's rubrics, oldest first.

    A wording that the task has had before gets its old id back. Any other gets an id that the task
    has never used, so that it inherits nobody's verdicts.
    """
    earlier = [criterion for rubric in history for criterion in rubric]
    id_of_wording = {criterion.wording: criterion.id for criterion in earlier}
    taken = {criterion.id for criterion in content.rubric}
    ever_used = taken | {criterion.id for criterion in earlier}
    last = max((int(id_[1:]) for id_ in ever_used if re.fullmatch(r"c[0-9]{1,9}", id_)), default=0)

    rubric = []
    for criterion in content.rubric:
        id_ = criterion.id or id_of_wording.get(criterion.wording, "")
        if not criterion.id and (not id_ or id_ in taken):
            last += 1
            id_ = f"c{last}"
        taken.add(id_)
        rubric.append(replace(criterion, id=id_))
    return replace(content, rubric=tuple(rubric))
