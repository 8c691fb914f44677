"""What a set of episodes adds up to. An episode with no reward is counted apart, never as 0."""

from dataclasses import dataclass
from typing import Any

from django.db.models import Avg, Count, Max, Min, Q, QuerySet, Sum

from grading.judges import OFFLINE
from runs.models import UNDER_WAY, Episode, EpisodeStatus
from runs.statistics import Estimate, mean_with_interval
from tasks_app.models import Release, Task

_CALL_COUNTS = ("searches", "failed_searches", "fetches", "failed_fetches")
_UNANSWERED = (EpisodeStatus.ABANDONED, EpisodeStatus.FAILED)
# Enough to place an interval's ends to the two decimals that are shown.
_RESAMPLES = 2_000


@dataclass(frozen=True)
class TaskResult:
    """One task's rollouts."""

    task_id: int | None
    unmatched_id: str
    task_type: str
    episodes: int
    rewarded: int
    mean: float | None
    low: float | None
    high: float | None

    @property
    def identity(self) -> int | str:
        return self.task_id or self.unmatched_id


@dataclass(frozen=True)
class Totals:
    episodes: int
    rewarded: int
    unanswered: int
    in_progress: int
    # Rewards that a file or an uploader gave, with no grade behind them.
    claimed: int
    calls: dict[str, int]
    judges: set[str]
    releases: set[str]
    archives: set[str]
    cutoffs: set[str]

    @property
    def ungraded(self) -> int:
        """Answered, but with no reward of the kind that was asked for."""
        return self.episodes - self.rewarded - self.unanswered - self.in_progress

    @property
    def fetch_failure_rate(self) -> float | None:
        return _rate(self.calls["failed_fetches"], self.calls["fetches"])

    @property
    def search_failure_rate(self) -> float | None:
        return _rate(self.calls["failed_searches"], self.calls["searches"])

    @property
    def is_offline(self) -> bool:
        return OFFLINE in self.judges

    @property
    def setting(self) -> dict[str, str]:
        return {
            "release": ", ".join(sorted(self.releases)),
            "archive": ", ".join(sorted(self.archives)),
            "cutoff": " to ".join(sorted(self.cutoffs)),
        }

    def as_record(self) -> dict[str, Any]:
        counts = ("episodes", "rewarded", "ungraded", "unanswered", "in_progress", "claimed")
        rates = ("fetch_failure_rate", "search_failure_rate")
        return {name: getattr(self, name) for name in counts + rates}


def task_results(episodes: QuerySet[Episode], measure: str) -> list[TaskResult]:
    rows = episodes.order_by().values_list("task", "unmatched_task_id")
    return [
        TaskResult(*row)
        for row in rows.annotate(
            type=Max("task_type"),
            episodes=Count("pk"),
            rewarded=Count(measure),
            mean=Avg(measure),
            low=Min(measure),
            high=Max(measure),
        ).order_by("task", "unmatched_task_id")
    ]


def mean_reward(results: list[TaskResult]) -> Estimate | None:
    """Over tasks, since one task's rollouts are not independent of each other."""
    means = [result.mean for result in results if result.mean is not None]
    return mean_with_interval(means, resamples=_RESAMPLES)


def means_by_type(results: list[TaskResult]) -> dict[str, Estimate | None]:
    types = sorted({result.task_type for result in results} - {""}, reverse=True)
    return {name: mean_reward([r for r in results if r.task_type == name]) for name in types}


def ordered(results: list[TaskResult], order: str) -> list[TaskResult]:
    if order not in ("lowest", "highest"):
        return results
    sign = 1 if order == "lowest" else -1
    return sorted(results, key=lambda item: (item.mean is None, sign * (item.mean or 0)))


def with_tasks(results: list[TaskResult]) -> list[tuple[TaskResult, Task | None]]:
    tasks = Task.objects.select_related("current").in_bulk([item.task_id for item in results])
    return [(result, tasks.get(result.task_id)) for result in results]


def totals(episodes: QuerySet[Episode], measure: str) -> Totals:
    # Sums with conditions, since grouping would sort every episode of the run.
    lacking = Q(**{measure: None})
    sums = episodes.aggregate(
        episodes=Count("pk"),
        rewarded=Count(measure),
        claimed=Count(measure, filter=Q(grade=None)),
        in_progress=Count("pk", filter=lacking & Q(status__in=UNDER_WAY)),
        unanswered=Count("pk", filter=lacking & Q(status__in=_UNANSWERED)),
        first_cutoff=Min("cutoff"),
        last_cutoff=Max("cutoff"),
        **{f"all_{name}": Sum(name, default=0) for name in _CALL_COUNTS},
    )
    settings = list(episodes.order_by().values("judge", "release", "archive").distinct())
    releases = Release.objects.filter(pk__in={row["release"] for row in settings})
    return Totals(
        episodes=sums["episodes"],
        rewarded=sums["rewarded"],
        unanswered=sums["unanswered"],
        in_progress=sums["in_progress"],
        claimed=sums["claimed"],
        calls={name: sums[f"all_{name}"] for name in _CALL_COUNTS},
        judges={row["judge"] for row in settings} - {""},
        releases=set(releases.values_list("name", flat=True)),
        archives={row["archive"] for row in settings} - {""},
        cutoffs={day.isoformat() for day in (sums["first_cutoff"], sums["last_cutoff"]) if day},
    )


def _rate(part: int, whole: int) -> float | None:
    return part / whole if whole else None
