"""Talking to the agent's model."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from environments.agent.dialects import Chat, Dialect, Responses
from environments.agent.turns import ToolCall, Turn
from environments.base import Json
from grading.model_client import ModelClient, ModelError, NotServedError, Usage

APIS = ("responses", "chat")


class Model:
    """A run's model, with what its episodes have found out about the endpoint."""

    def __init__(
        self,
        name: str,
        client: ModelClient,
        *,
        api: str,
        effort: str,
        on_fallback: Callable[[], Awaitable[None]],
    ) -> None:
        self.name, self.client, self.effort = name, client, effort
        self.dialect: Dialect = Chat() if api == "chat" else Responses()
        self.may_fall_back = not api
        self._on_fallback = on_fallback

    async def settle_on(self, dialect: Dialect) -> None:
        """The first API to give a reply is the one that the run keeps to."""
        if self.may_fall_back:
            self.may_fall_back, self.dialect = False, dialect
            if isinstance(dialect, Chat):
                await self._on_fallback()


class Conversation:
    """One episode's messages."""

    def __init__(
        self, model: Model, prompt: str, tools: Sequence[Json], on_usage: Callable[[Usage], None]
    ) -> None:
        self._model, self._tools = model, tools
        self._client = replace(model.client, on_usage=self._note_usage)
        self._on_usage, self._last_usage = on_usage, Usage()
        self._dialect = model.dialect
        self._may_fall_back = model.may_fall_back
        self._items: list[Json] = [{"role": "user", "content": prompt}]

    async def next_turn(self) -> Turn:
        try:
            turn = await self._ask()
        except NotServedError:
            if not self._may_fall_back:
                raise
            self._dialect = Chat()
            turn = await self._ask()
        self._may_fall_back = False
        await self._model.settle_on(self._dialect)
        self._items += turn.items
        return replace(turn, usage=self._last_usage)

    def add_result(self, call: ToolCall, text: str) -> None:
        self._items.append(self._dialect.result(call, text))

    def _note_usage(self, usage: Usage) -> None:
        self._last_usage = usage
        self._on_usage(usage)

    async def _ask(self) -> Turn:
        dialect, model = self._dialect, self._model
        request = dialect.request(model.name, model.effort, self._items, self._tools)
        try:
            turn, _ = await self._client.post(dialect.path, request, dialect.read)
        except ModelError as error:
            # Not every account or endpoint has reasoning summaries, and we can do without.
            is_to_blame = "summary" in request.get("reasoning", ()) and "summar" in str(error)
            if not (is_to_blame and isinstance(dialect, Responses)):
                raise
            dialect.asks_for_summaries = False
            return await self._ask()
        return turn
