"""What every format is read into."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any

from adr_site.errors import InputError


@dataclass(slots=True)
class Turn:
    """A message, or a tool call with its result. Kinds and states are those of a step."""

    kind: str
    text: str = ""
    name: str = ""
    input: dict[str, Any] = field(default_factory=dict)
    state: str = "ok"
    error_code: str = ""
    metadata: dict[str, Any] = field(default_factory=dict)
    started_at: datetime | None = None
    seconds: float | None = None


@dataclass(slots=True)
class GivenVerdict:
    met: bool
    points: float | None = None
    reasoning: str = ""
    quote: str = ""
    # Input, cached and output.
    tokens: tuple[int, ...] = (0, 0, 0)
    corrected_met: bool | None = None
    correction_note: str = ""


@dataclass(slots=True)
class Transcript:
    id: str = ""
    task_id: str = ""
    # The id may be no more than a row number in someone else's data set.
    task_id_is_doubtful: bool = False
    question: str = ""
    answer: str | None = None
    steps: list[Turn] = field(default_factory=list)

    # By wording.
    verdicts: dict[str, GivenVerdict] = field(default_factory=dict)
    # From a file that names criteria by id. They get their wordings once the task is known.
    verdicts_by_id: dict[str, GivenVerdict] = field(default_factory=dict)
    judge: str = ""
    prompt_version: str = ""
    reward: float | None = None
    paid_reward: float | None = None
    corrected_reward: float | None = None
    paid_judge: str = ""
    # In our own exports: a claim that stands beside a grade.
    claimed_reward: float | None = None
    claimed_judge: str = ""
    # It was cut short by something other than the agent, so it has no reward.
    has_failed: bool = False
    # A person or the harness stopped it, so the lack of an answer is not the agent's doing.
    is_cancelled: bool = False
    error: str = ""

    # What its environment adds. Only a scenario's episode keeps it.
    details: dict[str, Any] = field(default_factory=dict)

    run: str = ""
    model: str = ""
    task_type: str = ""
    archive: str = ""
    cutoff: date | None = None
    training_step: int | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    started_at: datetime | None = None
    ended_at: datetime | None = None

    # What was assumed or left out, for whoever imports it. Never the task's words.
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Entry:
    """One place in a file: its transcript, or else what is wrong with it."""

    place: str
    transcript: Transcript | None = None
    problem: str = ""


def entry_at(place: str, read: Callable[..., Transcript], *arguments: Any) -> Entry:
    try:
        transcript = read(*arguments)
    except InputError as error:
        return Entry(place, problem=str(error))
    if not transcript.task_id and not transcript.question.strip():
        return Entry(place, problem="task_id is missing, and there is no question to go by.")
    return Entry(place, transcript)
