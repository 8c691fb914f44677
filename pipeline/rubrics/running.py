"""Taking a step through its tasks, several at a time. Each is stored as soon as it is done."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from datetime import timedelta
from functools import partial
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.db.models.functions import Now

from adr_site.accounts.models import User
from adr_site.db.access import in_db
from adr_site.errors import AppError, UnavailableError
from adr_site.jobs.kinds import Cancelled
from adr_site.loops import run_async
from adr_site.progress import Progress
from adr_site.text import count_of
from grading.core.model_client import AccountError, ModelError
from pipeline.models import RubricWork
from pipeline.rubrics.steps import Caller, Plan, Report, SkippedError, Step
from tasks_app.models import Task, Version
from tasks_app.redaction import scrubber_for

# A run that follows a killed one waits this long, at most, for the tasks that it held.
_LIFETIME = timedelta(seconds=5)


@transaction.atomic
def take_claim(task_id: int, run: UUID) -> bool:
    if not Task.objects.filter(pk=task_id).exists():
        return True  # There is nothing to wait for, and the run will find nothing to do.
    RubricWork.objects.get_or_create(task_id=task_id)
    free = RubricWork.objects.filter(Q(claim=None) | Q(claim_expires_at__lt=Now()), task=task_id)
    return bool(free.update(claim=run, claim_expires_at=Now() + _LIFETIME))


def renew_claims(run: UUID) -> None:
    RubricWork.objects.filter(claim=run).update(claim_expires_at=Now() + _LIFETIME)


def release_claim(task_id: int, run: UUID, error: str) -> None:
    # The task may have been redacted while the call that failed was on its way.
    error = error and scrubber_for(Task(pk=task_id))(error)
    RubricWork.objects.filter(task=task_id, claim=run).update(claim=None, error=error)


def release_claims(run: UUID) -> None:
    RubricWork.objects.filter(claim=run).update(claim=None)


Save = Callable[[dict[str, Any]], None]

FAILURES_IN_A_ROW = 10
_TICK_SECONDS = 0.5
# After a stop, replies that are on their way get this long to arrive, as they are paid for.
_GRACE_SECONDS = 10


class _StoppedError(ModelError):
    """Refuses a call because the run is ending."""


def run_step(
    step: Step,
    plan: Plan,
    report: Report,
    *,
    by: User | None,
    progress: Progress,
    save: Save = lambda record: None,
) -> None:
    """Fill in `report`, which stays true even if this raises. `save` often gets its record."""
    step.require_key()
    batch = _Batch(step, report, by)
    run_async(batch.run(plan.task_ids, progress, save))
    if batch.stop:
        raise batch.stop


class _Batch:
    def __init__(self, step: Step, report: Report, by: User | None) -> None:
        self.stop: BaseException | None = None
        self._step, self._report, self._by = step, report, by
        self._id = uuid.uuid4()
        self._calls = asyncio.Semaphore(settings.ADR_RUBRIC_CONCURRENCY)
        self._handled = report.done
        self._failures_in_a_row = 0

    async def run(self, ids: list[int], progress: Progress, save: Save) -> None:
        total, queue = self._handled + len(ids), iter(ids)
        count = settings.ADR_RUBRIC_CONCURRENCY
        lanes = {asyncio.create_task(self._lane(queue)) for _ in range(count)}
        grace: float = _GRACE_SECONDS
        try:
            while lanes and grace > 0:
                ended, lanes = await asyncio.wait(lanes, timeout=_TICK_SECONDS)
                for lane in ended:
                    lane.result()
                await in_db(renew_claims, self._id)
                await in_db(save, self._report.as_record())
                self._tell(progress, total)
                grace -= _TICK_SECONDS if self.stop else 0
        finally:
            for lane in lanes:
                lane.cancel()
            await asyncio.gather(*lanes, return_exceptions=True)
            await in_db(release_claims, self._id)
            await in_db(save, self._report.as_record())

    def _tell(self, progress: Progress, total: int) -> None:
        try:
            progress(self._handled, total)
        except Cancelled as cancelled:
            self.stop = self.stop or cancelled

    async def _lane(self, queue: Iterator[int]) -> None:
        for task_id in queue:
            if not await self._claim(task_id):
                return
            error = await self._work_on(task_id)
            await in_db(release_claim, task_id, self._id, error)

    async def _claim(self, task_id: int) -> bool:
        """Wait for any other run to finish with the task. False if this one stops first."""
        while not self.stop:
            if await in_db(take_claim, task_id, self._id):
                return True
            await asyncio.sleep(_TICK_SECONDS)
        return False

    async def _work_on(self, task_id: int) -> str:
        """Returns why the task failed, or ""."""
        failure = ""
        try:
            version = await in_db(self._step.due_version, task_id)
            caller = Caller(self._by, self._report.bill, partial(self._gate, version))
            counts = await self._step.work(version, caller)
        except (AccountError, _StoppedError):
            return ""
        except SkippedError as reason:
            self._report.skipped[str(reason)] += 1
        except AppError as error:
            failure = str(error)
            self._fail(task_id, error)
        else:
            self._report.counts.update(counts)
            self._report.done += 1
            self._failures_in_a_row = 0
        self._handled += 1
        return failure

    def _fail(self, task_id: int, error: AppError) -> None:
        self._report.failed_ids.append(task_id)
        self._failures_in_a_row += isinstance(error, ModelError)
        if self._failures_in_a_row >= FAILURES_IN_A_ROW and not self.stop:
            tasks = count_of(FAILURES_IN_A_ROW, "task")
            self.stop = UnavailableError(f"Stopped, because the model failed on {tasks} in a row.")

    @asynccontextmanager
    async def _gate(self, version: Version) -> AsyncIterator[None]:
        async with self._calls:
            if not self.stop:
                await in_db(self._step.allow, version)
            if self.stop:
                raise _StoppedError
            try:
                yield
            except AccountError as error:
                self.stop = self.stop or AccountError(
                    f"{error} What was finished is kept, so mend that and run this again."
                )
                raise
