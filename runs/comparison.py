"""Two runs on the tasks that both have a reward for."""

from collections import defaultdict
from dataclasses import asdict, dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

from adr_site.errors import InputError
from runs.flips import flipped_criteria
from runs.models import Run
from runs.statistics import mean_with_interval
from runs.summary import TaskResult, ToolUse, Totals, task_results, totals, with_tasks

# Below this, resampling has too little to draw from for its interval to be believed.
FEW_TASKS = 5


@dataclass(frozen=True)
class Side:
    run: Run
    totals: Totals
    # Over the shared tasks.
    mean: float
    # Tasks with a reward on this side alone, which the comparison leaves out.
    unshared_tasks: int

    @property
    def conditions(self) -> dict[str, str]:
        totals = self.totals
        judges = totals.judges | ({"claimed by the source"} if totals.claimed else set())
        return {"model": self.run.model, "judge": ", ".join(sorted(judges)), **totals.setting}


@dataclass(frozen=True)
class Comparison:
    a: Side
    b: Side
    measure: str
    pairs: list[tuple[TaskResult, TaskResult]]
    # B minus A.
    difference: float
    interval: tuple[float, float]

    @property
    def sides(self) -> tuple[Side, Side]:
        return self.a, self.b

    @property
    def tools(self) -> list[tuple[str, tuple[ToolUse | None, ToolUse | None]]]:
        """Every tool that either run called, with each run's use of it."""
        a, b = ({use.label: use for use in side.totals.tools} for side in self.sides)
        return [(name, (a.get(name), b.get(name))) for name in a | b]

    @cached_property
    def tasks_on_other_rubrics(self) -> int:
        """A regrade moves a run off the rubrics of the release that it played."""
        a, b = (_graded_versions(side.run) for side in self.sides)
        return sum(a[task] != b[task] for task in a.keys() & b.keys())

    @property
    def within_noise(self) -> bool:
        # The margin keeps rounding in the last bit from passing for a difference.
        return self.interval[0] - 1e-9 <= 0 <= self.interval[1] + 1e-9

    @property
    def conclusion(self) -> str:
        if self.within_noise:
            return "The difference is within noise."
        better, worse = (self.b, self.a) if self.difference > 0 else (self.a, self.b)
        if len(self.pairs) < FEW_TASKS:
            return f"{better.run} is ahead, but on too few tasks to rule out chance."
        return f"{better.run} scores higher than {worse.run}, by more than chance would explain."

    @property
    def differences(self) -> dict[str, tuple[str, str]]:
        """What else is not the same in the two runs."""
        a, b = self.a.conditions, self.b.conditions
        return {name: (a[name], b[name]) for name in a if a[name] != b[name]}


def compare_runs(a: Run, b: Run, measure: str = "reward", seed: int = 0) -> Comparison:
    results_a, results_b = _rewarded_tasks(a, measure), _rewarded_tasks(b, measure)
    pairs = [(result, results_b[task]) for task, result in results_a.items() if task in results_b]
    means_a = [first.mean for first, _ in pairs if first.mean is not None]
    means_b = [second.mean for _, second in pairs if second.mean is not None]
    estimate = mean_with_interval([y - x for x, y in zip(means_a, means_b, strict=True)], seed)
    if estimate is None:
        raise InputError(
            f"The runs share no task with a reward: {a} has {len(results_a):,} such tasks "
            f"and {b} has {len(results_b):,}."
        )
    return Comparison(
        Side(a, totals(a.episodes.all(), measure), fmean(means_a), len(results_a) - len(pairs)),
        Side(b, totals(b.episodes.all(), measure), fmean(means_b), len(results_b) - len(pairs)),
        measure,
        pairs,
        estimate.value,
        # One task says nothing of the spread, so any difference remains possible.
        estimate.interval or (min(-1.0, estimate.value), max(1.0, estimate.value)),
    )


def largest_differences(comparison: Comparison, count: int = 10) -> list[dict[str, Any]]:
    """The tasks on which the runs are furthest apart."""
    gaps = [((b.mean or 0) - (a.mean or 0), a, b) for a, b in comparison.pairs]
    top = sorted((gap for gap in gaps if abs(gap[0]) > 1e-9), key=lambda gap: -abs(gap[0]))[:count]
    tasks = with_tasks([a for _, a, _ in top])
    return [
        {"difference": gap, "a": a, "b": b, "task": task, "key": task.key if task else a.identity}
        for (gap, a, b), (_, task) in zip(top, tasks, strict=True)
    ]


def comparison_record(comparison: Comparison) -> dict[str, Any]:
    a, b = comparison.a, comparison.b
    return {
        "tasks": len(comparison.pairs),
        "mean_a": a.mean,
        "mean_b": b.mean,
        "difference": comparison.difference,
        "interval": list(comparison.interval),
        "within_noise": comparison.within_noise,
        "conclusion": comparison.conclusion,
        "measure": comparison.measure,
        "a": _side_record(a),
        "b": _side_record(b),
        "also_differs": list(comparison.differences),
        "tasks_on_other_rubrics": comparison.tasks_on_other_rubrics,
        "flipped": [asdict(flip) for flip in flipped_criteria(a.run, b.run)],
    }


def _side_record(side: Side) -> dict[str, Any]:
    return {
        "run": side.run.name,
        **side.totals.as_record(),
        "unshared_tasks": side.unshared_tasks,
        **{name: value or None for name, value in side.conditions.items()},
    }


def _graded_versions(run: Run) -> dict[int, set[int]]:
    versions = defaultdict(set)
    graded = run.episodes.filter(grade__isnull=False)
    for task, version in graded.values_list("task", "grade__version").distinct():
        versions[task].add(version)
    return versions


def _rewarded_tasks(run: Run, measure: str) -> dict[int | str, TaskResult]:
    results = task_results(run.episodes.all(), measure)
    return {result.identity: result for result in results if result.counted and result.identity}
