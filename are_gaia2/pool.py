"""A pool of long-lived ARE workers. It holds no state that the log cannot rebuild."""

import asyncio
import os
import threading
import uuid
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

from are_gaia2 import errors
from are_gaia2.hub import files_folder
from are_gaia2.process import WorkerDiedError, WorkerProcess
from are_gaia2.records import (
    Action,
    Inspection,
    LogEntry,
    ModelReply,
    ModelRequest,
    Opening,
    Step,
)
from are_gaia2.scenarios import digest_of
from are_gaia2.settings import Settings

T = TypeVar("T")
Model = Callable[[ModelRequest], Awaitable[ModelReply]]

ATTEMPTS = 3
PLAYING_FIELDS = set(Settings.model_fields) - {"split_lists", "scenario_split"}


@dataclass(frozen=True)
class Scenario:
    """A scenario by its `digest_of`. `fetch` gives the text, when a worker turns out to lack it."""

    digest: str
    fetch: Callable[[], Awaitable[str]]

    @classmethod
    def of(cls, text: str) -> Self:
        async def fetch() -> str:
            return text

        return cls(digest_of(text), fetch)


@dataclass(frozen=True)
class Episode:
    """`key` only finds the live copy, and has no effect on what happens.

    `model` answers for the LLM judge and for app agents. It runs in the caller's process, so
    workers need no key. Its replies go in the log, and a replay never asks for them again.
    """

    key: str
    scenario: Scenario
    settings: Settings
    model: Model | None = None


class Pool:
    """Safe to share between threads and event loops. Workers start when they are first needed.

    Every call can raise a Gaia2Error. `files` defaults to `hub.files_folder()`.
    """

    def __init__(
        self,
        workers: int | None = None,
        *,
        call_seconds: float = 60,
        episodes_a_worker: int = 64,
        files: Path | None = None,
    ) -> None:
        count = workers or min(4, os.cpu_count() or 1)
        self._slots = [_Slot(files, episodes_a_worker, call_seconds) for _ in range(count)]
        self._homes: OrderedDict[str, _Slot] = OrderedDict()
        self._max_homes = count * episodes_a_worker
        self._lock = threading.Lock()

    async def inspect(self, scenario: Scenario) -> Inspection:
        """Describe a scenario and run the import checks. Not for agents."""
        episode = Episode(uuid.uuid4().hex, scenario, Settings())
        try:
            return Inspection.model_validate(await self._run(episode, {"do": "inspect"}))
        finally:
            self._forget(episode.key)

    async def start(self, episode: Episode) -> Opening:
        """The prompt and tools, which depend only on the scenario and settings.

        It logs nothing, so it can be called at any time, or never.
        """
        return Opening.model_validate(await self._run(episode, {"do": "start"}))

    async def step(self, episode: Episode, log: Sequence[LogEntry], action: Action) -> Step:
        """Take one action after those of `log`. Until its entries are stored, it never happened."""
        request = {"do": "step", "log": list(log), "action": action.model_dump()}
        step = Step.model_validate(await self._run(episode, request))
        if step.result:
            self._forget(episode.key)
        return step

    def inspect_blocking(self, scenario: Scenario) -> Inspection:
        return _wait_for(self.inspect(scenario))

    def start_blocking(self, episode: Episode) -> Opening:
        return _wait_for(self.start(episode))

    def step_blocking(self, episode: Episode, log: Sequence[LogEntry], action: Action) -> Step:
        return _wait_for(self.step(episode, log, action))

    @property
    def pids(self) -> list[int]:
        return [slot.process.pid for slot in self._slots if slot.process and slot.process.is_alive]

    def close(self) -> None:
        """End the workers, once their calls are done. Using the pool again starts new ones."""
        for slot in self._slots:
            slot.thread.submit(slot.stop).result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    async def _run(self, episode: Episode, request: dict[str, Any]) -> Any:
        """Send a request until the worker has all it needs. No worker waits for a callback."""
        replies: list[dict[str, Any]] = []
        request |= {
            "id": uuid.uuid4().hex,
            "key": episode.key,
            "digest": episode.scenario.digest,
            "settings": episode.settings.model_dump(include=PLAYING_FIELDS),
            "replies": replies,
        }
        slot, deaths = self._home_of(episode.key), 0
        while True:
            try:
                answer = await self._ask(slot, request)
            except WorkerDiedError:
                deaths += 1
                if deaths == ATTEMPTS:
                    raise
                continue
            request.pop("text", None)
            if "value" in answer:
                return answer["value"]
            if "error" in answer:
                raise getattr(errors, answer["error"])(answer["message"])
            if "model" in answer:
                replies.append(await _ask_model(episode, ModelRequest(**answer["model"])))
            else:
                request["text"] = await episode.scenario.fetch()

    async def _ask(self, slot: "_Slot", request: dict[str, Any]) -> Any:
        with self._lock:
            slot.waiting += 1
        try:
            return await asyncio.wrap_future(slot.thread.submit(slot.ask, request))
        finally:
            with self._lock:
                slot.waiting -= 1

    def _home_of(self, key: str) -> "_Slot":
        with self._lock:
            if key not in self._homes:
                homes = list(self._homes.values())
                self._homes[key] = min(self._slots, key=lambda s: (s.waiting, homes.count(s)))
                if len(self._homes) > self._max_homes:
                    self._homes.popitem(last=False)
            self._homes.move_to_end(key)
            return self._homes[key]

    def _forget(self, key: str) -> None:
        with self._lock:
            self._homes.pop(key, None)


class _Slot:
    """A place for one worker. Its one thread takes the calls in turn, off any event loop."""

    def __init__(self, files: Path | None, max_episodes: int, call_seconds: float) -> None:
        self.thread = ThreadPoolExecutor(1, thread_name_prefix="are-gaia2")
        self.process: WorkerProcess | None = None
        self.waiting = 0
        self._files, self._max_episodes, self._call_seconds = files, max_episodes, call_seconds

    def ask(self, request: dict[str, Any]) -> Any:
        if not (self.process and self.process.is_alive):
            self.stop()
            files = self._files or files_folder()
            self.process = WorkerProcess(files, self._max_episodes, self._call_seconds)
        return self.process.ask(request)

    def stop(self) -> None:
        if self.process:
            self.process.kill()
        self.process = None


async def _ask_model(episode: Episode, request: ModelRequest) -> dict[str, Any]:
    who = "The LLM judge" if request.role == "judge" else "An app agent"
    if episode.model is None:
        raise errors.ModelError(f"{who} needs a model, and none is configured.")
    try:
        return (await episode.model(request)).model_dump()
    except Exception as error:
        raise errors.ModelError(f"{who} got no reply from its model: {error}") from error


def _wait_for(call: Coroutine[Any, Any, T]) -> T:
    # On a thread of its own, since the caller's may already have an event loop.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, call).result()
