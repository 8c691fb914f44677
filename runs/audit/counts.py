"""How often each criterion was met, by each episode's latest grade.

A large run has millions of verdicts. Grades never change, so their sums are kept and only newer
grades are added to them. A regrade or a deletion shows in the stamp, and the sums start again.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from django.db.models import Count, Max, Q, QuerySet, Sum

from adr_site.text import digest
from grading.models import Verdict
from runs.audit.models import VerdictCount
from runs.audit.scope import Scope
from runs.models import Episode

# Fewer new episodes than this are counted faster than their sums could be stored.
WORTH_KEEPING = 1000

# A version's id and a criterion's.
Place = tuple[int, str]


def verdict_counts(scope: Scope) -> dict[Place, list[int]]:
    """The number of verdicts on each criterion, and how many of them say "met"."""
    name = digest(f"{scope.run.pk if scope.run else ''}/{scope.judge}")
    kept = VerdictCount.objects.filter(scope=name).first()
    start = kept.last_grade_id if kept else 0
    # Read before the verdicts, so that a change in between can only make the stamp stale.
    now = scope.episodes().aggregate(
        last=Max("grade_id", default=0),
        count=Count("grade_id"),
        total=Sum("grade_id", default=0),
        old_count=Count("grade_id", filter=Q(grade_id__lte=start)),
        old_total=Sum("grade_id", filter=Q(grade_id__lte=start), default=0),
    )
    if kept and kept.stamp == f"{now['old_count']} {now['old_total']}":
        rows, added = kept.rows, now["count"] - now["old_count"]
    else:
        rows, added, start = [], now["count"], 0
    if added:
        rows += _count(scope.episodes().filter(grade_id__gt=start, grade_id__lte=now["last"]))
    counts = _summed(rows)
    if added >= WORTH_KEEPING:
        fresh = {
            "last_grade_id": now["last"],
            "stamp": f"{now['count']} {now['total']}",
            "rows": [[*place, *pair] for place, pair in counts.items()],
        }
        VerdictCount.objects.update_or_create(scope=name, defaults=fresh)
    return counts


def _count(episodes: QuerySet[Episode]) -> Iterable[Any]:
    verdicts = Verdict.objects.filter(grade__in=episodes.values("grade")).order_by()
    return verdicts.values_list("grade__version", "criterion_id").annotate(
        verdicts=Count("pk"), times_met=Count("pk", filter=Q(met=True))
    )


def _summed(rows: Iterable[Any]) -> dict[Place, list[int]]:
    counts: dict[Place, list[int]] = defaultdict(lambda: [0, 0])
    for version_id, criterion_id, verdicts, met in rows:
        pair = counts[version_id, criterion_id]
        pair[0] += verdicts
        pair[1] += met
    return dict(counts)
