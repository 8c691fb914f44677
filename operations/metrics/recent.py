"""How the latest episodes went. Their number is fixed, so the cost does not grow with the rest."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from django.db.models import Avg, Sum
from prometheus_client.core import Metric

from grading.models import Verdict
from operations.metrics.gauges import counted, gauge, labelled
from runs.analysis import counting
from runs.episodes import FETCH, SEARCH
from runs.models import Episode, EpisodeStatus, Source, Step, StepKind

EPISODES = 500
_QUANTILES = (0.5, 0.9, 0.99)
_OF_RECENT = f"of the latest {EPISODES} episodes that were played here and have ended."


def recent_metrics() -> Iterator[Metric]:
    ended = Episode.objects.filter(source=Source.PLAYED, ended_at__isnull=False)
    ids = list(ended.order_by("-pk").values_list("pk", flat=True)[:EPISODES])
    episodes = Episode.objects.filter(pk__in=ids)
    yield counted("recent_episodes", f"Ends {_OF_RECENT}", episodes, status=EpisodeStatus.values)
    yield gauge(
        "recent_paid_reward",
        f"The mean, with 0 for no answer, {_OF_RECENT}",
        episodes.aggregate(mean=Avg(counting.counted("paid_reward")))["mean"],
    )
    verdicts = Verdict.objects.filter(grade__answer__in=episodes.values("answer"))
    sums = {kind: Sum(f"{kind}_tokens", default=0) for kind in ("input", "cached", "output")}
    tokens: dict[tuple[str, ...], float] = {
        (kind,): total for kind, total in verdicts.aggregate(**sums).items()
    }
    yield labelled("recent_judge_tokens", f"The judge's tokens {_OF_RECENT}", ["kind"], tokens)
    yield from _call_metrics(ids)


def _call_metrics(episode_ids: Sequence[int]) -> Iterator[Metric]:
    calls = Step.objects.filter(episode__in=episode_ids, kind__in=[StepKind.CALL, StepKind.ANSWER])
    counts: Counter[tuple[str, ...]] = Counter()
    times = defaultdict(list)
    for kind, name, state, seconds in calls.order_by().values_list(
        "kind", "name", "state", "seconds"
    ):
        # Agents make names up, and each would be a series of its own for ever.
        tool = kind if kind == StepKind.ANSWER else name if name in (SEARCH, FETCH) else "other"
        counts[tool, state] += 1
        if seconds is not None:
            times[tool].append(seconds)
    yield labelled("recent_calls", f"Calls {_OF_RECENT}", ["tool", "state"], counts)
    quantiles: dict[tuple[str, ...], float] = {
        (tool, str(share)): sorted(values)[math.ceil(share * len(values)) - 1]
        for tool, values in times.items()
        for share in _QUANTILES
    }
    meaning = f"Time taken by calls {_OF_RECENT}"
    yield labelled("recent_call_seconds", meaning, ["tool", "quantile"], quantiles)
