"""What a run will do, and what it did. Neither holds any of a task's words."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from grading.costs import Bill, Line


@dataclass
class Plan:
    task_ids: list[int]
    # How many tasks are left out, by reason.
    skipped: Counter[str]
    bill: Bill
    # What this run cannot do, and why.
    notes: list[str] = field(default_factory=list)

    def as_record(self) -> dict[str, Any]:
        return {
            "tasks": len(self.task_ids),
            "skipped": dict(+self.skipped),
            "cost": self.bill.as_record(),
            "notes": self.notes,
        }


@dataclass
class Report:
    plan: dict[str, Any]
    bill: Bill
    done: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    failed_ids: list[int] = field(default_factory=list)
    # Whatever else the step counts, by label.
    counts: Counter[str] = field(default_factory=Counter)

    @classmethod
    def following(cls, plan: Plan, earlier: dict[str, Any] | None = None) -> "Report":
        """A new report, or one that carries on from the record of a worker that died."""
        if earlier is None:
            return cls(plan.as_record(), Bill(plan.bill.prices), skipped=+plan.skipped)
        lines = {model: Line(**line) for model, line in earlier["cost"]["models"].items()}
        return cls(
            earlier["plan"],
            Bill(plan.bill.prices, lines),
            done=earlier["done"],
            skipped=Counter(earlier["plan"]["skipped"]),
            counts=Counter(earlier["counts"]),
        )

    def as_record(self) -> dict[str, Any]:
        return {
            "plan": self.plan,
            "done": self.done,
            "skipped": dict(self.skipped),
            "failed_ids": list(self.failed_ids),
            "counts": dict(+self.counts),
            "cost": self.bill.as_record(),
        }
