"""The gaia2 environment for the loop, with the endpoint's own token counts on the clock."""

from collections.abc import Sequence

from django.utils import timezone

from adr_site.db.access import in_db
from environments.agent.attempts import store_steps
from environments.agent.episodes import PlayedEpisode, message_step, require_taken, unless_outage
from environments.agent.turns import ToolCall, Turn
from environments.base import TERMINAL_TOOL, Call, Json
from environments.calls import call_tool
from environments.gaia2.actions import REPORT_USAGE, UNPARSED
from environments.outcomes import EPISODE_FINISHED, USAGE_REQUIRED, Outcome
from grading.core.model_client import AccountError, Usage
from runs.models import StepKind


class ScenarioEpisode(PlayedEpisode):
    async def record(self, turn: Turn) -> None:
        await super().record(turn)
        if turn.usage != Usage():
            used = {
                "prompt_tokens": turn.usage.input_tokens,
                "completion_tokens": turn.usage.output_tokens,
                # A reply without a call is sent to the user, which is one.
                "calls": len(turn.calls) or 1,
            }
            await self._send(REPORT_USAGE, used)

    async def call(self, calls: Sequence[ToolCall]) -> list[str]:
        results = []
        for call in calls:
            self._show(call)
            # Those two are the harness's. Under another name they fail like any unknown tool.
            is_ours = call.name in (REPORT_USAGE, TERMINAL_TOOL)
            name = f"{call.name} (not offered)" if is_ours else call.name
            given = {UNPARSED: call.arguments} if call.input is None else call.input
            results.append((await self._send(name, given)).text)
            self._on_step("result", results[-1])
        self._last_step_at = timezone.now()
        return results

    async def finish(self, message: str) -> None:
        self._on_step("answer", message)
        require_taken(await self._send(TERMINAL_TOOL, {"answer": message}))

    async def forfeit(self, reason: str) -> None:
        """ARE judges what was done. Leaving such an episode out would flatter the model."""
        self._on_step("stopped", reason)
        # A graded episode has no error to hold the reason.
        await in_db(store_steps, self._episode, [message_step(StepKind.SYSTEM, reason)])
        await self._send(TERMINAL_TOOL, {"answer": ""})
        if not self.is_over:
            await super().forfeit(reason)

    async def _send(self, name: str, given: Json) -> Outcome:
        outcome = await call_tool(self._caller, self._sid, Call(name, given))
        self.is_over = outcome.finished or outcome == EPISODE_FINISHED
        # Any other refusal, such as a limit's, is for the model to read.
        if outcome.error_code == USAGE_REQUIRED:
            raise AccountError(f"It gave no token counts. {outcome.text}")
        return unless_outage(outcome)
