"""How an episode ends: ARE's verdict, the reward, and the explanation."""

from contextlib import suppress
from typing import Any

from are.simulation.types import EventType

from are_gaia2.records import SEND_MESSAGE, Moment
from are_gaia2.reward import reward
from are_gaia2.settings import Settings
from are_gaia2.worker import judging, oracle
from are_gaia2.worker.loading import Loaded
from are_gaia2.worker.verdicts import Comparison
from are_gaia2.worker.world import OutOfTime, World


class Referee:
    def __init__(self, loaded: Loaded, settings: Settings, engine: judging.Engine) -> None:
        self._loaded, self._settings, self._engine = loaded, settings, engine
        self._judge = loaded.judge
        self.expected = oracle.expected_of(loaded)
        self.described = oracle.describe(self.expected, loaded)
        self.turns: int = self._judge.state.nb_turns if self._judge else 1
        self.asks_only_for_text = all(item.tool == SEND_MESSAGE for item in self.expected)
        # ARE's scripted judge ignores free text, so it would pay any answer to a question. An
        # ambiguous request is passed by asking back, in any words, instead of acting.
        is_question = self.asks_only_for_text and loaded.capability != "ambiguity"
        self._is_strict = settings.strict_text or (
            is_question and settings.judge_mode == "scripted"
        )
        if self._judge:
            judging.demand_verdicts(self._judge)
            if self._is_strict:
                judging.check_text_strictly(self._judge, self.expected)

    def decide(self, world: World, last_turn: int) -> dict[str, Any]:
        """The judged fields of a Result, or JudgeError. Only once: judging changes the judge."""
        # A demo is checked once all its events are over. Events after the oracle's last message
        # make a turn for ARE, which an agent passes by leaving them alone.
        if not self._judge or self.expected[-1].turn < last_turn < self.turns:
            with suppress(OutOfTime):
                world.run_until(lambda: world.env.get_next_event_time() is None)
        success, rationale = self._validate(world) if self._judge else self._validate_demo(world)
        self._engine.is_closed = True

        def fault(item: oracle.Expected, call: Any) -> str:
            if self._judge:
                try:
                    return judging.fault(self._judge, self.expected, self._is_strict, item, call)
                except Exception as error:  # ARE stopped before this pair, and its verdict stands.
                    return f"The arguments cannot be compared: {error}"
            given, wanted = call.get_args(), item.arguments
            wrong = [name for name in wanted if not success and given.get(name) != wanted[name]]
            return judging.differences(wrong, given, wanted)

        comparison = Comparison(world, self.expected, self._judge, fault, last_turn)
        calls = [self._counted_as(event) for event in comparison.writes]
        wanted = [self._counted_as(item.event) for item in self.expected]
        return {
            "success": success,
            "reward": reward(self._settings.reward_mode, success, calls, wanted),
            "rationale": "" if success else rationale,
            "verdicts": comparison.verdicts(self.described),
            "extra_writes": comparison.extra_writes(),
            "timeline": comparison.windows(),
        }

    def _counted_as(self, event: Any) -> str:
        return event.tool_name if self._judge else oracle.tool_of(event)

    def _validate(self, world: World) -> tuple[bool, str]:
        result = self._loaded.scenario.validate(world.env)
        if result.exception is not None:
            raise judging.JudgeError(str(result.exception) or repr(result.exception))
        return bool(result.success), str(result.rationale).strip()

    def _validate_demo(self, world: World) -> tuple[bool, str]:
        # Here `exception` is no error: it is how a demo gives its reason.
        result = self._loaded.scenario.validate(world.env)
        return bool(result.success), str(result.exception or "The demo's own check failed.")


def happenings(world: World) -> list[Moment]:
    """The user's messages and the scenario's events so far, and the deadline."""
    moments = [
        Moment(
            kind="user" if event.function_name() == "send_message_to_agent" else "event",
            at=world.offset(event.event_time),
            label=_label(event),
        )
        for event in world.log.list_view()
        if event.event_type in (EventType.USER, EventType.ENV)
    ]
    return [*moments, Moment(kind="deadline", at=world.offset(world.deadline), label="Time is up")]


def _label(event: Any) -> str:
    if event.function_name() == "send_message_to_agent":
        return f"{event.get_args()['content']:.200}"
    return oracle.tool_of(event) + (" (failed)" if event.failed() else "")
