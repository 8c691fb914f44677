"""ARE's environment with no thread of its own: time passes only when it is asked to."""

from bisect import insort
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from are.simulation.environment import Environment, EnvironmentConfig
from are.simulation.notification_system import MessageType, VerboseNotificationSystem
from are.simulation.types import EnvironmentState, EventType
from are.simulation.validation.utils.event_utils import AgentEventFilter

from are_gaia2.worker import ambient
from are_gaia2.worker.loading import Loaded

# Costs are whole multiples of this, about a microsecond. Their sums with a Unix time are then
# exact, so an action on the very edge of its window does not depend on rounding.
GRAIN = 2.0**-20


class OutOfTime(BaseException):
    """Not an Exception, which an app agent's loop would catch."""


@dataclass(frozen=True)
class Notification:
    time: float
    text: str
    from_user: bool

    def __str__(self) -> str:
        kind = "Message from the user" if self.from_user else "Notification"
        return f"[{stamp(self.time)}] {kind}: {self.text}"


def stamp(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M:%S}"


class World:
    def __init__(self, loaded: Loaded) -> None:
        self.start: float = loaded.scenario.start_time
        self.deadline = self.start + loaded.duration
        self.log = _EventLog()
        self.env = _QuietEnvironment(
            EnvironmentConfig(start_time=self.start, duration=loaded.duration),
            notification_system=_Notifications(),
        )
        self.env.event_log = self.log
        self.env.register_apps(loaded.scenario.apps)
        self.env.get_app("AgentUserInterface").wait_for_user_response = False
        self.env.schedule(loaded.scenario.events)
        self.env.state = EnvironmentState.RUNNING
        self.env.prepare_events_for_start()
        self._inbox: list[Notification] = []
        self._tick(self.start)

    @property
    def now(self) -> float:
        return float(self.env.time_manager.now)

    @property
    def seconds(self) -> float:
        return self.offset(self.now)

    def offset(self, time: float) -> float:
        return round(time - self.start, 4)

    @property
    def is_stopped(self) -> bool:
        return bool(self.env.stop_event.is_set())

    def spend(self, seconds: float) -> None:
        """Let time pass, with every event on the way at its own time. Raises OutOfTime."""
        longest = self.deadline - self.now + 1
        self.run_until(lambda: False, self.now + round(min(seconds, longest) / GRAIN) * GRAIN)

    def wait(self, timeout: float | None) -> None:
        """Idle until there is a notification to read. Raises OutOfTime."""
        limit = None if timeout is None else self.now + min(timeout, self.deadline - self.now + 1)
        self.run_until(lambda: bool(self._inbox), limit)

    def wait_for_user(self) -> None:
        self.run_until(lambda: any(note.from_user for note in self._inbox))

    def run_until(self, done: Callable[[], bool], limit: float | None = None) -> None:
        overrun = limit is None or limit > self.deadline
        end = self.deadline if limit is None else min(limit, self.deadline)
        while not done() and not self.is_stopped:
            upcoming = self.env.get_next_event_time()
            if upcoming is None or upcoming > end:
                self._tick(end)
                if overrun:
                    raise OutOfTime
                return
            self._tick(upcoming)

    def end_turn(self) -> None:
        """Run ARE's check for the end of a turn now, instead of up to a second later.

        It counts messages, so a second one within that second would make it miss its turn.
        """
        queue = self.env.event_queue.future_events
        for event in [queue.get() for _ in range(len(queue))]:
            if event.event_id.startswith("condition_turn_"):
                event.event_time = self.now
            queue.put(event)
        self._tick(self.now)

    def take_notifications(self) -> list[Notification]:
        taken, self._inbox = self._inbox, []
        return taken

    def _tick(self, time: float) -> None:
        ambient.current().now = self.env.time_manager.now = max(time, self.now)
        self.env.tick_count = int(self.now - self.start)
        self.env.tick()
        queue = self.env.notification_system.message_queue
        for message in queue.get_by_timestamp(datetime.max.replace(tzinfo=UTC)):
            if message.message_type != MessageType.ENVIRONMENT_STOP:
                from_user = message.message_type == MessageType.USER_MESSAGE
                time = message.timestamp.timestamp()
                self._inbox.append(Notification(time, message.message, from_user))


class _QuietEnvironment(Environment):
    def _log(self, *arguments: Any) -> None:
        pass


class _Notifications(VerboseNotificationSystem):
    def convert_to_message(self, event: Any) -> Any:
        """The user's own words, without ARE's "Already read: True" and the like."""
        message = super().convert_to_message(event)
        if message and message.message_type == MessageType.USER_MESSAGE:
            arguments = event.get_args()
            attached = [f"Attached: {path}" for path in arguments.get("attachments") or []]
            message.message = "\n".join([arguments["content"], *attached])
        return message


class _EventLog:
    """ARE's is a heap, in which events of the same instant come out in any order."""

    def __init__(self) -> None:
        self.action: int | None = None  # The log entry being played.
        self._events: list[Any] = []
        self._actions: dict[int, int | None] = {}

    def put(self, event: Any) -> None:
        # A condition is polled every second, and nothing ever reads the polls.
        if event.event_type != EventType.CONDITION:
            event = event.copy()
            insort(self._events, event, key=lambda other: other.event_time)
            self._actions[id(event)] = self.action

    def has_write(self, action: int) -> bool:
        own = (event for event in self._events if self.action_of(event) == action)
        # ARE's filter alters some events, which must wait for the judge.
        return any(AgentEventFilter()(event.copy()) for event in own)

    def action_of(self, event: Any) -> int | None:
        return self._actions[id(event)]

    def list_view(self) -> list[Any]:
        return list(self._events)

    def __len__(self) -> int:
        return len(self._events)
