"""An episode's turns, what they cost on the clock, and the agent's side of the time line."""

import math
from typing import Any

from are_gaia2.clock import estimate_tokens, turn_seconds
from are_gaia2.errors import UsageRequiredError
from are_gaia2.records import WAIT, ModelReply, ModelRequest, Moment, Usage
from are_gaia2.settings import Settings
from are_gaia2.worker.world import World


class Meter:
    """Whatever takes time can raise OutOfTime."""

    def __init__(self, world: World, settings: Settings) -> None:
        self._world, self._settings = world, settings
        self.moments: list[Moment] = []
        self.turns = self.estimated_turns = 0
        self.is_estimated = False  # The current turn.
        self._calls_left: float = 0
        self._context_tokens = 0

    @property
    def is_in_turn(self) -> bool:
        """Whether the current turn covers another call."""
        return bool(self._calls_left)

    @property
    def has_turns_left(self) -> bool:
        return self.turns < self._settings.max_turns

    def add_context(self, text: str) -> None:
        """Every later turn that is estimated has this in its prompt."""
        self._context_tokens += estimate_tokens(text)

    def estimate(self, written: str) -> Usage:
        """The usage of a call that no report covers."""
        if self._settings.require_usage:
            raise UsageRequiredError(
                "This split requires each turn's token counts: call report_usage with "
                "prompt_tokens and completion_tokens before the turn's other calls."
            )
        return Usage(
            prompt_tokens=self._context_tokens, completion_tokens=estimate_tokens(written), calls=1
        )

    def begin_turn(self, usage: Usage, *, is_estimated: bool) -> None:
        self.is_estimated = is_estimated
        self.turns += 1
        self.estimated_turns += is_estimated
        self._calls_left = math.inf if usage.calls is None else usage.calls
        label = f"Turn {self.turns}" + (", estimated" if is_estimated else "")
        self._charge("turn", label, usage.prompt_tokens, usage.completion_tokens)

    def count_call(self) -> None:
        """Only the agent's own calls count towards its turn, and not an app agent's."""
        self._calls_left -= 1

    def charge_call(self, label: str) -> None:
        self._world.spend(turn_seconds(self._settings, calls=1))
        if label != WAIT:
            self._note("call", label, self._world.seconds)

    def charge_app_agent(self, app: str, request: ModelRequest, reply: ModelReply) -> None:
        read, written = reply.prompt_tokens, reply.completion_tokens
        is_estimated = None in (read, written)
        self.estimated_turns += is_estimated
        if read is None:
            read = sum(estimate_tokens(message["content"]) for message in request.messages)
        if written is None:
            written = estimate_tokens(reply.text)
        label = f"{app} agent" + (", estimated" if is_estimated else "")
        self._charge("app_agent", label, read, written)

    def wait(self, timeout: float | None) -> float:
        """The seconds waited. A wait ends a turn whose report did not count its calls."""
        began = self._world.seconds
        if self._calls_left == math.inf:
            self._calls_left = 0
        try:
            self._world.wait(timeout)
        finally:
            self._note("wait", WAIT, began, self._world.seconds)
        return self._world.seconds - began

    def _charge(self, kind: str, label: str, read: int, written: int) -> None:
        began = self._world.seconds
        seconds = turn_seconds(self._settings, prompt_tokens=read, completion_tokens=written)
        try:
            self._world.spend(seconds)
        finally:
            label = f"{label}: {read:,} prompt and {written:,} completion tokens"
            self._note(kind, label, began, self._world.seconds)

    def _note(self, kind: Any, label: str, at: float, until: float | None = None) -> None:
        action = self._world.log.action
        self.moments.append(Moment(kind=kind, label=label, at=at, until=until, action=action))
