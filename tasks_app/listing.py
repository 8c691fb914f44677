"""The task list's search, filters and order, for the page and the API alike."""

from collections.abc import Mapping, Sequence
from typing import Any

import django_filters
from django.db.models import Prefetch

from adr_site.errors import InputError
from tasks_app.content import ALL_TYPES
from tasks_app.models import Flag, FlagKind, ReleaseItem, Status, Task, TaskQuerySet
from tasks_app.search import matching

_ORDERS = {"newest": "-pk", "changed": "-current_id"}


class TaskFilter(django_filters.FilterSet):
    q = django_filters.CharFilter(
        method="by_words", help_text="Starts of words in the id, question or criteria."
    )
    status = django_filters.ChoiceFilter(
        method="by_status",
        empty_label="Any status",
        choices=[*Status.choices, ("proposed", "Change proposed"), ("no_rubric", "No rubric")],
    )
    task_type = django_filters.ChoiceFilter(
        empty_label="Any type", choices=[(name, name.capitalize()) for name in ALL_TYPES]
    )
    flag = django_filters.ChoiceFilter(
        method="by_flag",
        empty_label="Flagged or not",
        choices=[
            ("any", "Any open flag"),
            *((kind.value, kind.label.capitalize()) for kind in FlagKind),
        ],
    )
    batch = django_filters.NumberFilter(
        field_name="batch_id", min_value=1, max_value=2**62, help_text="An import's id."
    )
    release = django_filters.CharFilter(method="by_release", help_text="A release's name.")
    order = django_filters.ChoiceFilter(
        method="in_order",
        empty_label="Oldest first",
        choices=[("newest", "Newest first"), ("changed", "Last edited first")],
    )

    def by_words(self, tasks: TaskQuerySet, name: str, query: str) -> TaskQuerySet:
        return matching(tasks, query)

    def by_status(self, tasks: TaskQuerySet, name: str, status: str) -> TaskQuerySet:
        if status == "proposed":
            return tasks.with_proposal()
        return tasks.filter(rubric_size=0) if status == "no_rubric" else tasks.filter(status=status)

    def by_flag(self, tasks: TaskQuerySet, name: str, kind: str) -> TaskQuerySet:
        flags = Flag.objects.open() if kind == "any" else Flag.objects.open().filter(kind=kind)
        return tasks.filter(current__in=flags.values("version"))

    def by_release(self, tasks: TaskQuerySet, name: str, release: str) -> TaskQuerySet:
        items = ReleaseItem.objects.filter(release__name=release)
        return tasks.filter(pk__in=items.values("version__task"))

    def in_order(self, tasks: TaskQuerySet, name: str, order: str) -> TaskQuerySet:
        return tasks.order_by(_ORDERS[order])


def task_filter(parameters: Mapping[str, Any]) -> TaskFilter:
    """Its `qs` is the shared tasks that match. A filter that is not understood is refused."""
    found = TaskFilter(parameters, Task.objects.shared().order_by("pk"))
    for name, errors in found.errors.items():
        raise InputError(f"{name}: {' '.join(errors)}")
    return found


def for_display(pks: Sequence[int]) -> list[Task]:
    """One page of tasks. Paging over bare ids first keeps a late page as quick as the first."""
    flags = Prefetch("current__flags", Flag.objects.open().order_by("pk"), "open_flags")
    tasks = Task.objects.select_related("current").prefetch_related(flags)
    found = tasks.defer("current__criteria", "current__reference_answer").in_bulk(pks)
    return [found[pk] for pk in pks if pk in found]
