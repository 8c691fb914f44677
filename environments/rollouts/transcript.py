"""What a rollout's messages say, and how they fit between the calls that were served."""

import json
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Sequence
from functools import cached_property

from environments.base import TERMINAL_TOOL
from environments.rollouts.models import Message
from grading.core.reasoning import split_reasoning
from runs.episodes import FETCH, SEARCH
from runs.imports.readers.chat import Conversation
from runs.imports.readers.transcript import Turn, submitted_answer, without_answer
from runs.models import Step, StepKind

Signature = tuple[str, str]

_MAIN_INPUT = {SEARCH: "query", FETCH: "url"}
_ANSWER: Signature = (TERMINAL_TOOL, "")


class Upload:
    def __init__(self, messages: Sequence[Message]) -> None:
        self.messages = messages
        # By the index of the message that begins each. Its inline reasoning is a turn apart.
        self.turns: dict[str, Turn] = {}
        self._conversation = Conversation()
        for message in messages:
            _add(self._conversation, message)
            for turn in self._conversation.steps[len(self.turns) :]:
                is_inline = turn.kind == "reasoning" != message.type
                self.turns[f"{message.index}{' reasoning' if is_inline else ''}"] = turn

    @property
    def has_gaps(self) -> bool:
        return bool(self.messages) and self.messages[-1].index >= len(self.messages)

    @property
    def is_finished(self) -> bool:
        return any(message.is_finished for message in self.messages)

    @property
    def goes_on_after_its_end(self) -> bool:
        return any(message.is_finished for message in self.messages[:-1])

    @property
    def prompt(self) -> str:
        return next((turn.text for turn in self.turns.values() if turn.kind == "user"), "")

    @cached_property
    def answer(self) -> str | None:
        """What was submitted, or else the last message, unless the model went on to use a tool."""
        submitted = submitted_answer(self._conversation.steps)
        text = self._conversation.reply if submitted is None else split_reasoning(submitted).answer
        return text if text and text.strip() else None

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

    def steps_around(self, served: Sequence[Step], answer: str | None) -> list[Step | str]:
        """The served steps, and the keys of the turns that are none of them, in order."""
        shown = {id(turn) for turn in without_answer(list(self.turns.values()), answer)}
        submits = any(_signature(turn) == _ANSWER for turn in self.turns.values())
        free: defaultdict[Signature, deque[Step]] = defaultdict(deque)
        for step in served:
            free[_signature(step)].append(step)

        order: list[Step | str] = []
        for key, turn in self.turns.items():
            is_answer = id(turn) not in shown
            if twins := free[_ANSWER if is_answer and not submits else _signature(turn)]:
                order.append(twins.popleft())
            elif not is_answer:
                order.append(key)
        return _with_unlogged(order, [step for steps in free.values() for step in steps])


def web_calls(steps: Iterable[Step | Turn]) -> Counter[Signature]:
    signatures = map(_signature, steps)
    return Counter(found for found in signatures if found[0] in _MAIN_INPUT)


def _with_unlogged(order: list[Step | str], unlogged: list[Step]) -> list[Step | str]:
    """Each goes beside the served call before it, or else the one after it. The answer is last."""
    places = {item.pk: at for at, item in enumerate(order) if isinstance(item, Step)}
    served = {step.pk: step for step in unlogged}
    place, has_earlier = min(places.values(), default=len(order)), False
    before: defaultdict[int, list[Step | str]] = defaultdict(list)
    for pk in sorted([*places, *served]):
        if pk in places:
            place, has_earlier = max(place if has_earlier else 0, places[pk] + 1), True
        else:
            before[len(order) if served[pk].kind == StepKind.ANSWER else place].append(served[pk])
    merged = [item for at, logged in enumerate(order) for item in (*before[at], logged)]
    return merged + before[len(order)]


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
