"""What writing and checking rubrics have in common: which tasks they take, and when they may."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar

from django.db.models import Exists, OuterRef, Q

from adr_site.db.bulk import in_chunks
from adr_site.errors import InputError
from grading.core.model_client import ModelError
from grading.costs import Bill
from pipeline.models import RubricWork
from pipeline.rubrics.calls import Caller
from pipeline.rubrics.options import RUBRIC_TYPES, Options
from pipeline.rubrics.reports import Plan
from tasks_app.changes import lock_tasks
from tasks_app.models import Status, Task, TaskQuerySet, Version

HELD = "held back by a personal-data flag"
PRIVATE = "in an import that has not been screened and shared"
CHANGED = "changed by someone else during the run"

# A reason to leave tasks out, and the condition that finds them.
Rule = tuple[str, Q]


class SkippedError(ModelError):
    """The task must not be worked on any further. Verdicts that were paid for are still kept."""


class Step(ABC):
    name: ClassVar[str]
    # "Wrote" 3 rubrics.
    past_tense: ClassVar[str]

    def __init__(self, options: Options) -> None:
        self.options = options

    def plan(self, among: Sequence[int] | None = None) -> Plan:
        """`among` keeps a resumed run to the tasks that it was started on."""
        tasks, skipped = self._in_scope(), Counter[str]()
        for reason, condition in self._all_rules():
            skipped[reason] = tasks.filter(condition).count()
            tasks = tasks.exclude(condition)
        # Tasks that failed before go last, or a run with a limit would never get past them.
        failed = Exists(RubricWork.objects.filter(task=OuterRef("pk")).exclude(error=""))
        ids = list(tasks.order_by(failed, "pk").values_list("pk", flat=True))
        if among is not None:
            ids = sorted(set(ids) & set(among))
        chosen = ids[: self.options.limit]
        skipped["beyond the limit"] = len(ids) - len(chosen)
        plan = Plan(chosen, skipped, Bill(self.options.prices), self.notes())
        for chunk in in_chunks(chosen):
            self.estimate(Task.objects.filter(pk__in=chunk), plan.bill)
        return plan

    def due_version(self, task_id: int) -> Version:
        """The task's newest version, if it still needs this step."""
        task = self._in_scope().filter(pk=task_id).select_related("current")
        found = _apart_from(task, self._all_rules()).first()
        if found is None:
            raise SkippedError(self._why_not(task_id))
        return found.latest

    def allow(self, version: Version) -> None:
        """Refuse if the task has been flagged, excluded, edited or redacted since it was read."""
        task = Task.objects.filter(current=version, current__fingerprint=version.fingerprint)
        if not _apart_from(task, self._guards()).exists():
            raise SkippedError(self._why_not(version.task_id))

    def hold(self, version: Version) -> None:
        """Like `allow`, and keep the task as it is until the transaction ends."""
        lock_tasks([version.task_id])
        self.allow(version)

    def _why_not(self, task_id: int) -> str:
        task = Task.objects.filter(pk=task_id)
        return next((why for why, rule in self._guards() if task.filter(rule).exists()), CHANGED)

    def _in_scope(self) -> TaskQuerySet:
        types = [self.options.task_type] if self.options.task_type else RUBRIC_TYPES
        return Task.objects.filter(task_type__in=types)

    def _all_rules(self) -> list[Rule]:
        """A task counts under the first that fits. A flag matters only if it needs the step."""
        private, excluded, *held = self._guards()
        return [private, excluded, *self.rules(), *held]

    def _guards(self) -> Iterator[Rule]:
        yield PRIVATE, Q(batch__is_private=True)
        yield "excluded", Q(status=Status.EXCLUDED)
        if self.uses_model:
            yield HELD, ~Q(Exists(Task.objects.may_go_to_model().filter(pk=OuterRef("pk"))))

    @property
    def uses_model(self) -> bool:
        return True

    @property
    def obstacle(self) -> str:
        """Why the step can do nothing with the server's settings, or ""."""
        return ""

    def require_key(self) -> None:
        if self.obstacle:
            raise InputError(self.obstacle)

    def notes(self) -> list[str]:
        return [self.obstacle] if self.obstacle else []

    @abstractmethod
    def rules(self) -> list[Rule]:
        """Which tasks need no work, or cannot have it."""

    @abstractmethod
    def estimate(self, tasks: TaskQuerySet, bill: Bill) -> None:
        """Add the calls that these tasks are expected to need."""

    @abstractmethod
    async def work(self, version: Version, caller: Caller) -> Counter[str]:
        """Do one task and store the outcome. Returns counts for the report."""


def _apart_from(tasks: TaskQuerySet, rules: Iterable[Rule]) -> TaskQuerySet:
    return tasks.filter(*(~condition for _, condition in rules))
