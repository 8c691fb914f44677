"""One page of findings as records, each leading to episodes that show it."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any
from urllib.parse import quote
from uuid import UUID

from django.db.models import F, QuerySet, Window
from django.db.models.functions import RowNumber
from django.urls import reverse

from runs.audit.criteria import CriterionRecord
from runs.audit.findings import FlatTask, Kind
from runs.audit.scope import Scope
from runs.models import Episode
from tasks_app.models import Task

_EXAMPLES = 3


def episode_address(uid: UUID, criterion_id: str = "") -> str:
    fragment = f"#criterion-{quote(criterion_id, safe='')}" if criterion_id else ""
    return reverse("episode", args=[uid]) + fragment


def described(findings: Collection[Any], kind: Kind, scope: Scope) -> list[dict[str, Any]]:
    task_ids = {finding.task_id for finding in findings}
    episodes = scope.counted_episodes() if kind == Kind.ALIKE else scope.episodes()
    latest = _latest_episodes(episodes.filter(task__in=task_ids))
    if kind != Kind.ALIKE:
        return [_criterion(record, kind, latest[record.task_id]) for record in findings]
    tasks = Task.objects.select_related("current", "accepted").in_bulk(task_ids)
    return [_task(flat, tasks[flat.task_id], latest[flat.task_id]) for flat in findings]


def _criterion(
    record: CriterionRecord, kind: Kind, latest: list[tuple[int, UUID]]
) -> dict[str, Any]:
    uids = [uid for version_id, uid in latest if version_id in record.version_ids]
    shown = (record.overturned_in if kind == Kind.CORRECTED else uids)[:_EXAMPLES]
    return {
        "task_id": record.task_key,
        "criterion_id": record.criterion_id,
        "criterion": record.wording,
        "points": record.points,
        "has_changed": record.has_changed,
        "episodes": record.episodes,
        "met": record.met,
        "checked": record.checked,
        "overturned": record.overturned,
        "examples": [episode_address(uid, record.criterion_id) for uid in shown],
    }


def _task(flat: FlatTask, task: Task, latest: list[tuple[int, UUID]]) -> dict[str, Any]:
    return {
        "task_id": task.key,
        "question": task.settled.question,
        "episodes": flat.episodes,
        "lowest_reward": flat.lowest,
        "highest_reward": flat.highest,
        "examples": [episode_address(uid) for _, uid in latest[:_EXAMPLES]],
    }


def _latest_episodes(episodes: QuerySet[Episode]) -> dict[int, list[tuple[int, UUID]]]:
    """For each task, the last few episodes that were graded on each of its versions."""
    rank = Window(RowNumber(), partition_by=F("grade__version"), order_by="-pk")
    last_few = episodes.annotate(rank=rank).filter(rank__lte=_EXAMPLES)
    rows = last_few.values_list("pk", "task", "grade__version", "uid")
    latest = defaultdict(list)
    for _, task_id, version_id, uid in sorted(rows, reverse=True):
        latest[task_id].append((version_id, uid))
    return latest
