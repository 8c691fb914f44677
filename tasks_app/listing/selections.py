"""A short stand-in for all the tasks that match, so that a bulk action hits only those listed.

It is their count and a checksum. The database adds that up while it counts, as reading every row
would make a long list ten times slower.
"""

from dataclasses import dataclass
from typing import Any

from django.db.models import BigIntegerField, Case, Count, QuerySet, Sum, When
from django.db.models.functions import Cast

from tasks_app.models import Status

PATTERN = "^[0-9]+-[0-9a-f]+$"

# Remainders by two primes scatter neighbouring numbers, and their product still fits in 64 bits.
_PRIME, _OTHER_PRIME = 2_147_483_647, 2_147_483_629
_FACTOR, _OTHER_FACTOR = 1_583_458_089, 950_706_376


@dataclass(frozen=True)
class Selection:
    count: int
    checksum: int

    def __str__(self) -> str:
        return f"{self.count}-{self.checksum:x}"


def selection_of(tasks: QuerySet[Any]) -> Selection:
    """It changes when a task from `task_filter` comes, goes, is edited or is decided."""
    sums = tasks.aggregate(count=Count("pk"), checksum=Sum(_scattered()))
    return Selection(sums["count"], int(sums["checksum"] or 0))


def read_selection(tasks: QuerySet[Any]) -> tuple[Selection, list[tuple[int, int, str]]]:
    """The same, with each task's row id, shown version and status as of the same moment."""
    rows = list(tasks.values_list("pk", "shown", "status", _scattered()))
    return Selection(len(rows), sum(row[3] for row in rows)), [row[:3] for row in rows]


def _scattered() -> Any:
    status = Case(*(When(status=one, then=code) for code, one in enumerate(Status)))
    state = Cast("shown", BigIntegerField()) * len(Status) + status
    return (state * _FACTOR % _PRIME) * (state * _OTHER_FACTOR % _OTHER_PRIME) % _PRIME
