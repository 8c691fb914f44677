"""The research environment for the loop, by the calls that serve outside agents."""

import json
from collections.abc import Callable, Sequence

from django.utils import timezone

from adr_site.database import in_db
from adr_site.text import shorten
from environments import research
from environments.agent.attempts import store_steps, store_usage
from environments.agent.turns import ToolCall, Turn
from environments.base import TERMINAL_TOOL, Call
from environments.callers import Caller
from environments.calls import Accepted, accept_call, call_tool
from environments.models import Session
from environments.outcomes import Outcome, refusal
from grading.bills import Line
from runs.models import MAX_NAME_LENGTH, Step, StepKind, StepState

# Told of each step as it happens: what kind of thing it is, and its text.
OnStep = Callable[[str, str], None]


class OutageError(Exception):
    """The archive or the judge has failed, and the environment has ended the episode."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome.text)
        self.is_account_fault = bool(outcome.metadata.get("account"))


class ResearchEpisode:
    def __init__(self, caller: Caller, session: Session, used: Line, on_step: OnStep) -> None:
        self.prompt = research.prompt(session.episode)
        self.tools = research.tool_list()["tools"]
        self._caller, self._sid, self._episode = caller, session.sid, session.episode
        self._used, self._on_step = used, on_step
        self._last_step_at = timezone.now()

    async def begin(self) -> None:
        step = Step(kind=StepKind.USER, state=StepState.OK)
        await in_db(store_steps, self._episode, [(step, self.prompt)])
        self._on_step("question", self._episode.question)

    async def record(self, turn: Turn) -> None:
        said = [(StepKind.REASONING, turn.reasoning), (StepKind.ASSISTANT, turn.text)]
        steps = [(Step(kind=kind, state=StepState.OK), text) for kind, text in said if text.strip()]
        if steps:
            first, since = steps[0][0], self._last_step_at
            first.started_at, first.seconds = since, (timezone.now() - since).total_seconds()
        await in_db(store_usage, self._episode, self._used)
        await in_db(store_steps, self._episode, steps)
        for step, text in steps:
            if step.kind == StepKind.REASONING or turn.calls:
                self._on_step(step.kind, text)

    async def call(self, calls: Sequence[ToolCall]) -> list[str]:
        # Stored one by one, which keeps their order, and run side by side.
        accepted = [await self._accept(call) for call in calls]
        results = []
        for call, one in zip(calls, accepted, strict=True):
            shown = json.dumps(call.input, ensure_ascii=False) if call.input else call.arguments
            self._on_step("call", f"{call.name} {shown}")
            outcome = await one.result()
            self._on_step("result", _in_brief(outcome))
            results.append(_text_of(outcome))
        self._last_step_at = timezone.now()
        return results

    async def finish(self, message: str) -> None:
        self._on_step("answer", message)
        answer = Call(TERMINAL_TOOL, {"answer": message})
        _text_of(await call_tool(self._caller, self._sid, answer))

    async def _accept(self, call: ToolCall) -> Accepted:
        given = call.input
        if call.name == TERMINAL_TOOL:
            # That tool is the harness's, and the model was not offered it.
            message = f"There is no tool named {call.name!r}. Answer with an ordinary message."
            return await self._refuse(call, refusal("not_found", message))
        if given is None:
            message = f"The arguments must be a JSON object, not: {shorten(call.arguments, 300)}"
            return await self._refuse(call, refusal("input_validation", message))
        return await accept_call(self._caller, self._sid, Call(call.name, given))

    async def _refuse(self, call: ToolCall, outcome: Outcome) -> Accepted:
        step = Step(
            name=call.name[:MAX_NAME_LENGTH],
            input={"arguments": call.arguments},
            state=outcome.state,
            error_code=outcome.error_code,
        )
        await in_db(store_steps, self._episode, [(step, outcome.text)])
        return Accepted(step.call_id, outcome)


def _text_of(outcome: Outcome) -> str:
    if outcome.state == StepState.OUTAGE:
        raise OutageError(outcome)
    return outcome.text


def _in_brief(outcome: Outcome) -> str:
    if outcome.state != StepState.OK:
        return outcome.text
    if "hits" in outcome.metadata:
        return f"hits: {len(outcome.metadata['hits'])}"
    return f"{len(outcome.text):,} characters"
