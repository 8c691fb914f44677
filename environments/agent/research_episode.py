"""The research environment for the loop."""

from collections.abc import Sequence

from django.utils import timezone

from adr_site.db.access import in_db
from adr_site.text import shorten
from environments.agent.attempts import store_steps
from environments.agent.episodes import PlayedEpisode, require_taken, unless_outage
from environments.agent.turns import ToolCall
from environments.base import TERMINAL_TOOL, Call
from environments.calls import Accepted, accept_call, call_tool
from environments.limits import over_a_limit
from environments.outcomes import BAD_INPUT, NO_SUCH_TOOL, Outcome, refusal
from runs.models import MAX_NAME_LENGTH, Step, StepState


class ResearchEpisode(PlayedEpisode):
    async def call(self, calls: Sequence[ToolCall]) -> list[str]:
        # Stored one by one, which keeps their order, and run side by side.
        accepted = [await self._accept(call) for call in calls]
        results = []
        for call, one in zip(calls, accepted, strict=True):
            self._show(call)
            outcome = await one.result()
            self._on_step("result", _in_brief(outcome))
            results.append(unless_outage(outcome).text)
        self._last_step_at = timezone.now()
        return results

    async def finish(self, message: str) -> None:
        self._on_step("answer", message)
        answer = Call(TERMINAL_TOOL, {"answer": message})
        require_taken(unless_outage(await call_tool(self._caller, self._sid, answer)))

    async def _accept(self, call: ToolCall) -> Accepted:
        given = call.input
        if call.name == TERMINAL_TOOL:
            # That tool is the harness's, and the model was not offered it.
            message = f"There is no tool named {call.name!r}. Answer with an ordinary message."
            return await self._refuse(call, refusal(NO_SUCH_TOOL, message))
        if given is None:
            message = f"The arguments must be a JSON object, not: {shorten(call.arguments, 300)}"
            return await self._refuse(call, refusal(BAD_INPUT, message))
        return await accept_call(self._caller, self._sid, Call(call.name, given))

    async def _refuse(self, call: ToolCall, outcome: Outcome) -> Accepted:
        given = {"arguments": call.arguments}
        # Under no name, since a call of the terminal tool would be allowed past the limit.
        if over := await in_db(over_a_limit, self._episode, Call("", given)):
            return Accepted("", over)
        step = Step(
            name=call.name[:MAX_NAME_LENGTH],
            input=given,
            state=outcome.state,
            error_code=outcome.error_code,
        )
        await in_db(store_steps, self._episode, [(step, outcome.text)])
        return Accepted(step.call_id, outcome)


def _in_brief(outcome: Outcome) -> str:
    if outcome.state != StepState.OK:
        return outcome.text
    if "hits" in outcome.metadata:
        return f"hits: {len(outcome.metadata['hits'])}"
    return f"{len(outcome.text):,} characters"
