"""What a rollout's messages say, and how they fit between the calls that were served."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from environments.base import TERMINAL_TOOL
from environments.rollouts.models import Message
from runs.episodes import FETCH, SEARCH
from runs.imports.readers.chat import Conversation, last_reply, without_answer
from runs.imports.readers.transcript import Turn
from runs.models import Step, StepKind

Signature = tuple[str, str]

_MAIN_INPUT = {SEARCH: "query", FETCH: "url"}
_ANSWER: Signature = (TERMINAL_TOOL, "")


class Upload:
    def __init__(self, messages: Sequence[Message]) -> None:
        self.messages = messages
        # By the index of the message that begins each.
        self.turns: dict[int, Turn] = {}
        conversation = Conversation()
        for message in messages:
            _add(conversation, message)
            if len(conversation.steps) > len(self.turns):
                self.turns[message.index] = conversation.steps[-1]

    @property
    def has_gaps(self) -> bool:
        return bool(self.messages) and self.messages[-1].index >= len(self.messages)

    @property
    def is_finished(self) -> bool:
        return any(message.is_finished for message in self.messages)

    @property
    def prompt(self) -> str:
        return next((turn.text for turn in self.turns.values() if turn.kind == "user"), "")

    @property
    def answer(self) -> str | None:
        return last_reply(list(self.turns.values())) or self._submitted

    @property
    def served_answer(self) -> str | None:
        """What the environment was given, if this was played here."""
        return self._submitted or self.answer

    @property
    def reward(self) -> float | None:
        """The last one. Harnesses also put a 0 on steps that were never graded, which is none."""
        replies = [message for message in self.messages if message.type == "assistant_message"]
        for message in reversed(self.messages):
            is_final = message.is_finished or message in replies[-1:]
            if message.reward or (message.reward is not None and is_final):
                return message.reward
        return None

    @cached_property
    def web_calls(self) -> Counter[Signature]:
        return web_calls(self.turns.values())

    def steps_around(self, served: Sequence[Step], answer: str | None) -> list[Step | int]:
        """The served steps, and the indexes of the turns that are none of them, in order."""
        shown = {id(turn) for turn in without_answer(list(self.turns.values()), answer)}
        submits = any(_signature(turn) == _ANSWER for turn in self.turns.values())
        free: defaultdict[Signature, list[Step]] = defaultdict(list)
        for step in served:
            free[_signature(step)].append(step)

        order: list[Step | int] = []
        for index, turn in self.turns.items():
            is_answer = id(turn) not in shown
            if twins := free[_ANSWER if is_answer and not submits else _signature(turn)]:
                order.append(twins.pop(0))
            elif not is_answer:
                order.append(index)
        unlogged = [step for steps in free.values() for step in steps]
        for step in sorted(unlogged, key=lambda step: step.pk):
            order.insert(_place_of(step, order), step)
        return order

    @property
    def _submitted(self) -> str | None:
        calls = (turn for turn in self.turns.values() if _signature(turn) == _ANSWER)
        answers = (call.input.get("answer") for call in calls)
        return next((answer for answer in answers if isinstance(answer, str)), None)


def web_calls(steps: Iterable[Step | Turn]) -> Counter[Signature]:
    signatures = map(_signature, steps)
    return Counter(found for found in signatures if found[0] in _MAIN_INPUT)


def _place_of(unlogged: Step, order: Sequence[Step | int]) -> int:
    """Beside the served call before it, or else the one after it. The answer comes last."""
    served = [(at, item.pk) for at, item in enumerate(order) if isinstance(item, Step)]
    earlier = [at for at, pk in served if pk < unlogged.pk]
    if earlier and unlogged.kind != StepKind.ANSWER:
        return earlier[-1] + 1
    return next((at for at, pk in served if pk > unlogged.pk), len(order))


def _signature(step: Step | Turn) -> Signature:
    """Alike for both records of a call. A harness may prefix a tool's name, or add an input."""
    if step.kind not in (StepKind.CALL, StepKind.ANSWER):
        return step.kind, step.text.strip()
    if step.name.endswith(TERMINAL_TOOL):
        return _ANSWER
    for tool, field in _MAIN_INPUT.items():
        if step.name.endswith(tool) and isinstance(step.input.get(field), str):
            return tool, step.input[field].strip()
    return "", json.dumps([step.name, step.input], sort_keys=True)


def _add(conversation: Conversation, message: Message) -> None:
    if message.type == "tool_call":
        conversation.call(message.call_id, message.name, message.input, message.logged_at)
    elif message.type == "tool_result":
        conversation.result(message.call_id, message.text, message.logged_at)
    else:
        conversation.say(message.type.removesuffix("_message"), message.text, message.logged_at)
