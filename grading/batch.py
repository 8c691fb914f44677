"""Paying a model for many items: a few at a time, with progress, a bill, and a way to stop.

The work on an item stores what it has paid for. So to resume, run the items that are still missing.
"""

import asyncio
import math
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from adr_site.errors import AppError, UnavailableError
from adr_site.jobs.kinds import Cancelled
from adr_site.progress import Progress
from grading.costs import Bill

T = TypeVar("T")

_BEAT_SECONDS = 0.5


@dataclass(kw_only=True)
class Batch:
    total: int
    # Counts from those that an earlier batch finished.
    done: int = 0
    at_once: int
    # Raises Cancelled to stop the batch.
    progress: Progress
    # The work adds each call to it.
    bill: Bill = field(default_factory=lambda: Bill({}))
    # Called twice a second, as to renew a lease. What it raises cuts off the items under way.
    heartbeat: Callable[[], Awaitable[object]] | None = None
    # After a stop no item begins. Those under way are paid for, so they get this long to finish.
    grace_seconds: float = math.inf
    # Whether they are cut off at once when the stop is a cancellation.
    cancels_at_once: bool = False

    stopped_by: BaseException | None = field(default=None, init=False)
    # How many items have not begun.
    waiting: int = field(default=0, init=False)
    _deadline: float = field(default=math.inf, init=False)
    _outages_in_a_row: int = field(default=0, init=False)

    async def run(self, items: Iterable[T], work: Callable[[T], Awaitable[object]]) -> None:
        """Raises what stopped it. Any error of `work` does, such as that of a spent key."""
        queue = deque(items)
        self._report()
        workers = {asyncio.create_task(self._work(queue, work)) for _ in range(self.at_once)}
        try:
            while workers and time.monotonic() < self._deadline:
                if self.heartbeat:
                    await self.heartbeat()
                ended, workers = await asyncio.wait(
                    workers, timeout=_BEAT_SECONDS, return_when=asyncio.FIRST_EXCEPTION
                )
                await asyncio.gather(*ended)
                self._report()
        finally:
            for worker in workers:
                worker.cancel()
            await asyncio.gather(*workers, return_exceptions=True)
        if self.stopped_by:
            raise self.stopped_by

    def stop(self, error: BaseException) -> None:
        """The first reason stands, except that it never hides an unexpected error."""
        if self.stopped_by is None or not isinstance(error, AppError | Cancelled):
            self.stopped_by = error
        self._deadline = min(self._deadline, time.monotonic() + self.grace_seconds)

    def count_outage(self, limit: int, reason: str) -> None:
        """An item met an outage. Stops for this reason once `limit` have in a row."""
        self._outages_in_a_row += 1
        if self._outages_in_a_row >= limit:
            self.stop(UnavailableError(reason))

    def clear_outages(self) -> None:
        self._outages_in_a_row = 0

    async def _work(self, queue: deque[T], work: Callable[[T], Awaitable[object]]) -> None:
        while queue and not self.stopped_by:
            item = queue.popleft()
            self.waiting = len(queue)
            try:
                await work(item)
            except Exception as error:
                self.stop(error)
            else:
                self.done += 1
                self._report()

    def _report(self) -> None:
        try:
            self.progress(self.done, self.total)
        except Cancelled as cancelled:
            if self.cancels_at_once:
                raise
            self.stop(cancelled)
