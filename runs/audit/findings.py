"""Criteria and tasks that tell rollouts apart badly, or that the judge gets wrong."""

from collections.abc import Callable
from dataclasses import dataclass

from django.db.models import Count, Max, Min, TextChoices

from grading.core.judges import OFFLINE
from runs.analysis.counting import counted
from runs.audit.criteria import CriterionRecord, criterion_records
from runs.audit.scope import Scope

FEWEST_EPISODES = 3
# Rewards this close together give a training step next to nothing to go by.
ALIKE_WITHIN = 0.05
_OFTEN_TIMES, _OFTEN_SHARE = 2, 0.25


class Kind(TextChoices):
    CORRECTED = "corrected", "Often corrected"
    NEVER_MET = "never_met", "Never met"
    ALWAYS_MET = "always_met", "Always met"
    ALIKE = "alike", "Tasks that score alike"
    UNUSED_PENALTIES = "unused_penalties", "Penalties never incurred"


@dataclass(frozen=True)
class FlatTask:
    task_id: int
    episodes: int
    lowest: float
    highest: float


@dataclass(frozen=True)
class JudgeShare:
    name: str
    episodes: int

    @property
    def is_offline(self) -> bool:
        return self.name == OFFLINE


@dataclass(frozen=True)
class Audit:
    judges: list[JudgeShare]
    criteria: int
    # Those that have too few episodes to be called always or never met.
    thin_criteria: int
    # The most telling first.
    findings: dict[Kind, list[CriterionRecord] | list[FlatTask]]

    @property
    def episodes(self) -> int:
        return sum(judge.episodes for judge in self.judges)

    @property
    def first_kind(self) -> Kind:
        """What to show someone who has not chosen. It is never the healthy penalties."""
        kinds = (kind for kind in Kind if self.findings[kind] and kind != Kind.UNUSED_PENALTIES)
        return next(kinds, Kind.NEVER_MET)


def audit(scope: Scope, fewest: int = FEWEST_EPISODES) -> Audit:
    records = criterion_records(scope)
    records.sort(key=lambda r: (r.has_changed, -r.episodes, -abs(r.points), r.task_key))
    enough = [record for record in records if record.episodes >= fewest]
    never = [record for record in enough if not record.met]
    always = [record for record in enough if record.met == record.episodes]
    findings: dict[Kind, list[CriterionRecord] | list[FlatTask]] = {
        Kind.CORRECTED: _ranked(
            list(filter(_is_often_corrected, records)), lambda record: record.overturned
        ),
        Kind.NEVER_MET: [record for record in never if not record.is_penalty],
        # An error that every answer makes is more likely the criterion's than the agents'.
        Kind.ALWAYS_MET: _ranked(always, lambda record: record.is_penalty),
        Kind.ALIKE: _flat_tasks(scope, fewest),
        Kind.UNUSED_PENALTIES: [record for record in never if record.is_penalty],
    }
    return Audit(judges_of(scope), len(records), len(records) - len(enough), findings)


def judges_of(scope: Scope) -> list[JudgeShare]:
    rows = scope.episodes().values_list("judge").annotate(count=Count("pk"))
    return [JudgeShare(*row) for row in rows.order_by("-count", "judge")]


def _is_often_corrected(record: CriterionRecord) -> bool:
    return record.overturned >= max(_OFTEN_TIMES, _OFTEN_SHARE * record.checked)


def _ranked(
    records: list[CriterionRecord], weight: Callable[[CriterionRecord], int]
) -> list[CriterionRecord]:
    return sorted(records, key=lambda record: (record.has_changed, -weight(record)))


def _flat_tasks(scope: Scope, fewest: int) -> list[FlatTask]:
    rows = scope.counted_episodes().values_list("task")
    spans = rows.annotate(count=Count("pk"), lowest=Min(counted()), highest=Max(counted()))
    tasks = (FlatTask(*row) for row in spans.filter(count__gte=fewest).order_by("-count", "task"))
    return [task for task in tasks if round(task.highest - task.lowest, 9) <= ALIKE_WITHIN]
