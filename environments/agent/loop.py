"""The tool-calling loop. It knows nothing of any one environment, nor of the database."""

from collections.abc import Sequence
from typing import Protocol

from django.conf import settings

from adr_site.text import count_of
from environments.agent.conversations import Conversation
from environments.agent.turns import ToolCall, Turn
from environments.base import Json
from grading.core.model_client import PolicyError, PromptCutError, TooLongError


class ForfeitError(Exception):
    """The model has had its chance, and gave no answer."""


class Playable(Protocol):
    """One episode, as any agent sees it."""

    prompt: str
    # Each has a name, a description and an input_schema.
    tools: Sequence[Json]
    # Set when a call has ended the episode.
    is_over: bool

    async def record(self, turn: Turn) -> None:
        """Keep what the model said, ahead of the calls that it made."""

    async def call(self, calls: Sequence[ToolCall]) -> list[str]:
        """What the model is told of each call, even a malformed one."""

    async def finish(self, message: str) -> None:
        """Take the model's first message that comes without a call, or raise ForfeitError."""

    async def forfeit(self, reason: str) -> None:
        """End the episode of a model that gave no answer."""


async def play(conversation: Conversation, episode: Playable, max_turns: int) -> None:
    try:
        await _take_turns(conversation, episode, max_turns)
    except ForfeitError as error:
        await episode.forfeit(str(error))


async def _take_turns(conversation: Conversation, episode: Playable, max_turns: int) -> None:
    for _ in range(max_turns):
        turn = await _next_turn(conversation)
        await episode.record(turn)
        _require_usable(turn)
        if not turn.calls:
            await episode.finish(turn.text)
            return
        for call, text in zip(turn.calls, await episode.call(turn.calls), strict=True):
            conversation.add_result(call, text)
        if episode.is_over:
            return
    raise ForfeitError(f"No answer within the limit of {count_of(max_turns, 'turn')}.")


async def _next_turn(conversation: Conversation) -> Turn:
    """These errors are about the conversation, so playing it again would be a second try."""
    try:
        return await conversation.next_turn()
    except (PromptCutError, PolicyError) as error:
        raise ForfeitError(str(error)) from error
    except TooLongError as error:
        raise ForfeitError("The conversation outgrew the model's context window.") from error


def _require_usable(turn: Turn) -> None:
    # Its calls are not run either: a server may have closed the brackets of half a call.
    if turn.cut_short_by:
        raise ForfeitError(f"The model's reply was cut short ({turn.cut_short_by}).")
    if not turn.calls and not turn.text.strip():
        raise ForfeitError("The model replied with neither a message nor a tool call.")
    if len(turn.calls) > settings.ADR_MAX_STEPS:
        raise ForfeitError(
            f"The model made {len(turn.calls):,} calls in one reply, and the limit for a whole "
            f"episode is {settings.ADR_MAX_STEPS:,} (ADR_MAX_STEPS)."
        )
