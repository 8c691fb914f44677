"""Fills the copies that 0005 added. PostgreSQL cannot do both in one transaction."""

from collections import defaultdict
from typing import Any

from django.db import migrations
from django.db.models import Count, Exists, OuterRef, Q, Subquery

_EPISODES_AT_ONCE = 2000
# What the built-in agent wrote on a try that it cut off, which an export then carried.
_CUT_OFF = ("The run was cancelled.", "The process that was playing the run stopped.")


def fill(apps: Any, schema_editor: Any) -> None:
    episodes = apps.get_model("runs", "Episode").objects
    steps = apps.get_model("runs", "Step").objects
    episodes.filter(Exists(steps.filter(episode=OuterRef("pk")))).update(has_steps=True)

    # The built-in agent plays a rollout again unless the model itself forfeited it.
    cut_off = Q(attempt__is_forfeited=False) | Q(source="imported", error__in=_CUT_OFF)
    episodes.filter(cut_off, status="abandoned").update(is_cancelled=True)

    # Nothing else may grade an answer while its agent waits, so the first grade is the paid one.
    grades = apps.get_model("grading", "Grade").objects.filter(answer=OuterRef("answer"))
    episodes.filter(Exists(grades), source="played", paid_reward__isnull=False).update(
        paid_judge=Subquery(grades.order_by("pk").values("judge")[:1])
    )

    ids = list(episodes.filter(has_steps=True).order_by("pk").values_list("pk", flat=True))
    for start in range(0, len(ids), _EPISODES_AT_ONCE):
        _count_other_tools(episodes, steps, ids[start : start + _EPISODES_AT_ONCE])


def _count_other_tools(episodes: Any, steps: Any, ids: list[int]) -> None:
    calls = steps.filter(episode__in=ids, kind__in=["call", "answer"])
    rows = (
        calls.exclude(name__in=["web_search", "web_fetch"])
        .values_list("episode", "name")
        .annotate(
            Count("pk"), failed=Count("pk", filter=Q(state__in=["error", "refused", "outage"]))
        )
        .order_by("episode", "name")
    )
    of_episode, alike = defaultdict(list), defaultdict(list)
    for episode, *use in rows:
        of_episode[episode].append(tuple(use))
    for episode, uses in of_episode.items():
        alike[tuple(uses)].append(episode)
    for same, some in alike.items():
        episodes.filter(pk__in=some).update(
            other_tools={name: [made, failed] for name, made, failed in same},
            failed_other_calls=sum(failed for _, _, failed in same),
        )


class Migration(migrations.Migration):
    dependencies = [("runs", "0005_copies_and_deleted_runs"), ("agent", "0001_initial")]

    operations = [migrations.RunPython(fill, migrations.RunPython.noop)]
