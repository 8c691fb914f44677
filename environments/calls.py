"""One tool call, from either API: stored first, run once, and answered alike on every retry."""

import asyncio
import uuid
from collections.abc import Awaitable
from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.utils import timezone

from adr_site import loops
from adr_site.database import in_db
from adr_site.errors import InputError
from adr_site.text import shorten
from environments.answers import grade_live, keep_answer
from environments.callers import Caller
from environments.models import Session
from environments.outcomes import EPISODE_FINISHED, Outcome, outcome_of, refusal, store_outcome
from environments.research import TERMINAL_TOOL, TOOLS, AnswerInput
from environments.sessions import get_session
from environments.web_calls import run_web_call
from runs.models import MAX_NAME_LENGTH, EpisodeStatus, Step, StepKind, StepState

# The calls that this process is running, for a retry to join.
_running: dict[int, asyncio.Task[Outcome]] = {}


@dataclass(frozen=True)
class Call:
    name: str
    input: dict[str, Any]
    # Set on a retry, to the id that the first try was given.
    id: str = ""


@dataclass(frozen=True)
class Accepted:
    """A call that has been stored. Its outcome is ready, or is being worked on."""

    id: str
    outcome: Outcome | asyncio.Task[Outcome]

    async def result(self) -> Outcome:
        if isinstance(self.outcome, Outcome):
            return self.outcome
        # The work goes on if this request goes away.
        return await asyncio.shield(self.outcome)


async def accept_call(caller: Caller, sid: str, call: Call) -> Accepted:
    session, step, outcome = await in_db(_store_or_find, caller, sid, call)
    if outcome is not None:
        return Accepted(step.call_id, outcome)
    if step.pk not in _running:
        work = grade_live if step.kind == StepKind.ANSWER else run_web_call
        _running[step.pk] = loops.start(_forgotten_after(step.pk, work(session, step)))
    return Accepted(step.call_id, _running[step.pk])


async def call_tool(caller: Caller, sid: str, call: Call) -> Outcome:
    return await (await accept_call(caller, sid, call)).result()


async def _forgotten_after(step_id: int, work: Awaitable[Outcome]) -> Outcome:
    try:
        return await work
    finally:
        del _running[step_id]


@transaction.atomic
def _store_or_find(caller: Caller, sid: str, call: Call) -> tuple[Session, Step, Outcome | None]:
    """The outcome is None if the call has yet to be run."""
    session = get_session(caller, sid, lock=True)
    if first_try := _first_try(session, call):
        return session, first_try, _outcome_so_far(session, first_try)

    step = Step(
        episode=session.episode,
        call_id=call.id or uuid.uuid4().hex,
        name=call.name[:MAX_NAME_LENGTH],
        input=call.input,
        started_at=timezone.now(),
    )
    if session.episode.status != EpisodeStatus.OPEN:
        return session, step, EPISODE_FINISHED
    refused = _refusal(call)
    if call.name == TERMINAL_TOOL and not refused:
        step.kind, step.input = StepKind.ANSWER, {}
        keep_answer(session.episode, call.input["answer"])
    step.save()
    if refused:
        store_outcome(step, refused)
    return session, step, refused


def _first_try(session: Session, call: Call) -> Step | None:
    steps = session.episode.steps
    step = steps.filter(call_id=call.id).first() if call.id else None
    if step and not _is_same_call(session, step, call):
        raise InputError("This call id belongs to a call with another tool or input.")
    # A client whose stream broke before the id arrived repeats its answer without one.
    if step is None and call.name == TERMINAL_TOOL and session.episode.answer_id:
        step = steps.get(kind=StepKind.ANSWER)
        return step if _is_same_call(session, step, call) else None
    return step


def _is_same_call(session: Session, step: Step, call: Call) -> bool:
    answer = session.episode.answer if step.kind == StepKind.ANSWER else None
    given = {"answer": answer.text} if answer else step.input
    return (step.name, given) == (call.name[:MAX_NAME_LENGTH], call.input)


def _outcome_so_far(session: Session, step: Step) -> Outcome | None:
    if step.state != StepState.PENDING:
        return outcome_of(step, session.episode)
    # Once the episode has ended its keys are gone, so a call that was left over cannot be run.
    still_playing = session.episode.status in (EpisodeStatus.OPEN, EpisodeStatus.GRADING)
    return None if still_playing or step.pk in _running else EPISODE_FINISHED


def _refusal(call: Call) -> Outcome | None:
    if call.name != TERMINAL_TOOL and call.name not in TOOLS:
        message = f"There is no tool named {shorten(call.name, 80)!r}. Use {' or '.join(TOOLS)}."
        return refusal("not_found", message)
    try:
        (AnswerInput if call.name == TERMINAL_TOOL else TOOLS[call.name].input).read(call.input)
    except InputError as error:
        return refusal("input_validation", f"The input of {call.name} is wrong. {error}")
    return None
