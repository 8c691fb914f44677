from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from django.db.models import Count, QuerySet
from prometheus_client.core import GaugeMetricFamily


def gauge(name: str, meaning: str, value: float | None) -> GaugeMetricFamily:
    """With None there is no sample, which is not the same as 0."""
    return GaugeMetricFamily(f"adr_{name}", meaning, value)


def labelled(
    name: str, meaning: str, labels: Sequence[str], values: Mapping[tuple[str, ...], float]
) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"adr_{name}", meaning, labels=labels)
    for key, value in sorted(values.items()):
        family.add_metric(key, value)
    return family


def counted(
    name: str, meaning: str, rows: QuerySet[Any], **choices: Sequence[str]
) -> GaugeMetricFamily:
    """Rows by these columns. Each choice has a sample from the start, so alerts see its first."""
    counts = rows.order_by().values_list(*choices).annotate(Count("pk"))
    zeros = dict.fromkeys(product(*choices.values()), 0)
    return labelled(name, meaning, list(choices), zeros | {row[:-1]: row[-1] for row in counts})
