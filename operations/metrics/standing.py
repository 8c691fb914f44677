"""How the installation stands now."""

import shutil
from collections.abc import Iterator
from typing import Any

from django.conf import settings
from django.db.models import Min, QuerySet
from django.utils import timezone
from prometheus_client.core import Metric

from adr_site import __version__
from adr_site.jobs.kinds import all_kinds
from adr_site.jobs.models import Job, State
from adr_site.jobs.presence import live_workers
from environments.models import Session
from operations.database import database_bytes
from operations.metrics.gauges import counted, gauge, labelled
from runs.models import Episode, EpisodeStatus, Source
from tasks_app.models import Status, Task


def standing_metrics() -> Iterator[Metric]:
    yield labelled("build_info", "The version that answered.", ["version"], {(__version__,): 1})
    yield counted("tasks", "Shared tasks.", Task.objects.shared(), status=Status.values)
    yield counted(
        "episodes",
        "Stored episodes.",
        Episode.objects.all(),
        source=Source.values,
        status=EpisodeStatus.values,
    )
    yield gauge("open_sessions", "Open sessions.", Session.objects.filter(closed_at=None).count())
    yield gauge(
        "oldest_grading_seconds",
        "How long the oldest answer that is being graded has waited.",
        _age(Episode.objects.filter(status=EpisodeStatus.GRADING), "answer__created_at"),
    )
    kinds = [kind.name for kind in all_kinds()]
    yield counted("jobs", "Background jobs.", Job.objects.all(), kind=kinds, state=State.values)
    yield gauge(
        "oldest_queued_job_seconds",
        "The age of the oldest job that waits for a worker.",
        _age(Job.objects.filter(state=State.QUEUED), "created_at"),
    )
    yield gauge("workers", "Workers that are running.", live_workers().count())
    yield gauge("database_bytes", "The size of the database.", database_bytes())
    free = shutil.disk_usage(settings.ADR_DATA_DIR).free
    yield gauge("data_folder_free_bytes", "Free space on the host that answered.", free)


def _age(rows: QuerySet[Any], field: str) -> float:
    first = rows.aggregate(first=Min(field))["first"]
    return max(0.0, float((timezone.now() - first).total_seconds())) if first else 0.0
