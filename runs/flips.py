"""The criteria on which two runs part ways."""

from dataclasses import dataclass
from typing import Any

from django.db.models import Count, Max, Q

from grading.models import Verdict
from runs.models import Episode, Run
from tasks_app.models import Task

# How far apart the shares of rollouts that meet a criterion must be.
_FLIP = 0.5


@dataclass(frozen=True)
class Flip:
    """A criterion that one run mostly meets and the other mostly does not."""

    task_id: str
    criterion_id: str
    criterion: str
    points: float
    met_a: float
    met_b: float
    # An episode from each run that shows it.
    episode_a: str
    episode_b: str

    @property
    def favours_b(self) -> bool:
        return (self.met_b > self.met_a) == (self.points > 0)


def flipped_criteria(a: Run, b: Run) -> list[Flip]:
    """By the judge's verdicts on the same wording, the most points first."""
    rates_a, rates_b = _met_rates(a), _met_rates(b)
    flips = [
        (first, second)
        for key, first in rates_a.items()
        if (second := rates_b.get(key)) and abs(first["rate"] - second["rate"]) >= _FLIP
    ]
    examples = [_examples(first, second) for first, second in flips]
    uids = Episode.objects.only("uid").in_bulk({pk for pair in examples for pk in pair})
    tasks = Task.objects.only("key").in_bulk({first["grade__episode__task"] for first, _ in flips})
    found = [
        Flip(
            task_id=tasks[first["grade__episode__task"]].key,
            criterion_id=second["key"],
            criterion=second["wording"],
            points=second["weight"],
            met_a=first["rate"],
            met_b=second["rate"],
            episode_a=str(uids[shown_a].uid),
            episode_b=str(uids[shown_b].uid),
        )
        for (first, second), (shown_a, shown_b) in zip(flips, examples, strict=True)
    ]
    return sorted(
        found, key=lambda f: (-abs(f.points * (f.met_b - f.met_a)), f.task_id, f.criterion)
    )


def _met_rates(run: Run) -> dict[tuple[int, str], Any]:
    verdicts = Verdict.objects.filter(grade__episode__run=run).order_by()
    rows = verdicts.values("grade__episode__task", "wording").annotate(
        key=Max("criterion_id"),
        weight=Max("points"),
        judged=Count("pk"),
        hits=Count("pk", filter=Q(met=True)),
        a_hit=Max("grade__episode", filter=Q(met=True)),
        a_miss=Max("grade__episode", filter=Q(met=False)),
    )
    return {
        (row["grade__episode__task"], row["wording"]): {**row, "rate": row["hits"] / row["judged"]}
        for row in rows
    }


def _examples(first: Any, second: Any) -> tuple[int, int]:
    if first["rate"] > second["rate"]:
        return first["a_hit"], second["a_miss"]
    return first["a_miss"], second["a_hit"]
