from collections.abc import Iterator

from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from operations.metrics.recent import recent_metrics
from operations.metrics.standing import standing_metrics


class DatabaseCollector(Collector):
    def collect(self) -> Iterator[Metric]:
        yield from standing_metrics()
        yield from recent_metrics()
