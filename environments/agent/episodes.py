"""What the loop's episodes share. They play by the calls that serve outside agents."""

import json
from collections.abc import Callable, Sequence

from django.conf import settings
from django.utils import timezone

from adr_site.db.access import in_db
from environments.agent.attempts import end_attempt, store_steps, store_usage
from environments.agent.loop import ForfeitError
from environments.agent.turns import ToolCall, Turn
from environments.base import Json
from environments.callers import Caller
from environments.catalog import environment_playing
from environments.models import Session
from environments.outcomes import BAD_INPUT, Outcome
from grading.costs import Line
from runs.models import Step, StepKind, StepState

# Told of each step as it happens: what kind of thing it is, and its text.
OnStep = Callable[[str, str], None]

_CUT = "\n[The rest was not kept.]"


class OutageError(Exception):
    """Something that the environment depends on has failed, and it has ended the episode."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome.text)
        self.is_account_fault = bool(outcome.metadata.get("account"))


class PlayedEpisode:
    prompt: str
    tools: Sequence[Json]
    is_over = False

    def __init__(self, caller: Caller, session: Session, used: Line, on_step: OnStep) -> None:
        self._caller, self._session, self._sid = caller, session, session.sid
        self._episode = session.episode
        self._used, self._on_step = used, on_step
        self._last_step_at = timezone.now()

    async def begin(self) -> None:
        briefing = await environment_playing(self._episode).briefing(self._session)
        self.prompt, self.tools = briefing.prompt, briefing.tool_list["tools"]
        step = Step(kind=StepKind.USER, state=StepState.OK)
        await in_db(store_steps, self._episode, [(step, self.prompt)])
        self._on_step("question", self._episode.question)
        self._last_step_at = timezone.now()

    async def record(self, turn: Turn) -> None:
        said = [(StepKind.REASONING, turn.reasoning), (StepKind.ASSISTANT, turn.text)]
        steps = [message_step(kind, text) for kind, text in said if text.strip()]
        if steps:
            first, since = steps[0][0], self._last_step_at
            first.started_at, first.seconds = since, (timezone.now() - since).total_seconds()
        await in_db(store_usage, self._episode, self._used)
        await in_db(store_steps, self._episode, steps)
        for step, text in steps:
            if step.kind == StepKind.REASONING or turn.calls:
                self._on_step(step.kind, text)

    async def forfeit(self, reason: str) -> None:
        await in_db(end_attempt, self._sid, reason, is_forfeited=True)

    def _show(self, call: ToolCall) -> None:
        shown = json.dumps(call.input, ensure_ascii=False) if call.input else call.arguments
        self._on_step("call", f"{call.name} {shown}")


def message_step(kind: str, text: str) -> tuple[Step, str]:
    """None of the model's messages is stored longer than an answer may be."""
    most = settings.ADR_MAX_ANSWER_LENGTH
    kept = text if len(text) <= most else (text[: max(0, most - len(_CUT))] + _CUT)[:most]
    return Step(kind=kind, state=StepState.OK), kept


def unless_outage(outcome: Outcome) -> Outcome:
    if outcome.state == StepState.OUTAGE:
        raise OutageError(outcome)
    return outcome


def require_taken(answer: Outcome) -> None:
    """An answer that is over a limit was the model's chance, and is not played again."""
    if answer.error_code == BAD_INPUT:
        raise ForfeitError(answer.text)
