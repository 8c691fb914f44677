"""The criteria on which two runs part ways."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from django.db.models import Count, Max, Q, QuerySet

from grading.corrections import standing
from grading.models import Correction, Verdict
from runs.analysis.counting import UNANSWERED
from runs.analysis.graders import grade_behind
from runs.analysis.summary import TaskResult
from runs.models import Episode, Run
from tasks_app.models import Task

# How far apart the shares of rollouts that meet a criterion must be.
_FLIP = 0.5
_EPISODE = "grade__answer__episode"

# A task's id and a wording.
Place = tuple[int, str]


@dataclass(frozen=True)
class Flip:
    """A criterion that one run mostly meets and the other mostly does not."""

    task_id: str
    criterion_id: str
    criterion: str
    points: float
    met_a: float
    met_b: float
    # An episode from each run that shows it.
    episode_a: str
    episode_b: str

    @property
    def favours_b(self) -> bool:
        return (self.met_b > self.met_a) == (self.points > 0)


@dataclass
class _Share:
    """One run's rollouts on one criterion, with an episode that meets it and one that does not."""

    criterion_id: str
    points: float
    rollouts: int = 0
    hits: int = 0
    a_hit: int | None = None
    a_miss: int | None = None

    @property
    def met(self) -> float:
        return self.hits / self.rollouts

    def add(self, rollouts: int, hits: int, a_hit: int | None, a_miss: int | None) -> None:
        self.rollouts, self.hits = self.rollouts + rollouts, self.hits + hits
        self.a_hit, self.a_miss = self.a_hit or a_hit, self.a_miss or a_miss


def flipped_criteria(
    a: Run, b: Run, pairs: Sequence[tuple[TaskResult, TaskResult]], measure: str
) -> list[Flip]:
    """On the same wording in the shared tasks, the most points first."""
    judged_a, judged_b = _shares(a, measure), _shares(b, measure)
    shares_a = _with_unanswered(a, measure, [first for first, _ in pairs], judged_a, judged_b)
    shares_b = _with_unanswered(b, measure, [second for _, second in pairs], judged_b, judged_a)
    flips = [
        (place, first, second)
        for place, first in shares_a.items()
        if (second := shares_b.get(place)) and abs(first.met - second.met) >= _FLIP - 1e-9
    ]
    examples = [_examples(first, second) for _, first, second in flips]
    uids = Episode.objects.only("uid").in_bulk({pk for pair in examples for pk in pair})
    tasks = Task.objects.only("key").in_bulk({task for (task, _), _, _ in flips})
    found = [
        Flip(
            task_id=tasks[task].key,
            criterion_id=second.criterion_id,
            criterion=wording,
            points=second.points,
            met_a=first.met,
            met_b=second.met,
            episode_a=str(uids[shown_a].uid),
            episode_b=str(uids[shown_b].uid),
        )
        for ((task, wording), first, second), (shown_a, shown_b) in zip(
            flips, examples, strict=True
        )
    ]
    return sorted(
        found, key=lambda f: (-abs(f.points * (f.met_b - f.met_a)), f.task_id, f.criterion)
    )


def _shares(run: Run, measure: str) -> dict[Place, _Share]:
    """A person's verdict takes the place of the judge's, but it changed nothing that was paid."""
    episodes = run.episodes.all()
    corrections = Correction.objects.filter(answer__episode__run=run)
    corrections = corrections.none() if measure == "paid_reward" else corrections
    is_corrected = Q(answer__in=corrections.values("answer"))

    shares = {}
    rows = _verdicts(episodes.exclude(is_corrected), measure).values_list(
        f"{_EPISODE}__task", "wording"
    )
    for task, wording, *share in rows.annotate(
        key=Max("criterion_id"),
        weight=Max("points"),
        judged=Count("pk"),
        hits=Count("pk", filter=Q(met=True)),
        a_hit=Max(_EPISODE, filter=Q(met=True)),
        a_miss=Max(_EPISODE, filter=Q(met=False)),
    ):
        shares[task, wording] = _Share(*share)
    corrected = _verdicts(episodes.filter(is_corrected), measure)
    for place, share in _one_by_one(corrected, corrections):
        if shares.setdefault(place, share) is not share:
            shares[place].add(1, share.hits, share.a_hit, share.a_miss)
    return shares


def _verdicts(episodes: QuerySet[Episode], measure: str) -> QuerySet[Verdict]:
    grades = episodes.values(behind=grade_behind(measure))
    return Verdict.objects.filter(grade__in=grades).order_by()


def _one_by_one(
    verdicts: QuerySet[Verdict], corrections: QuerySet[Correction]
) -> Iterator[tuple[Place, _Share]]:
    given = defaultdict(list)
    for correction in corrections:
        given[correction.answer_id].append(correction)
    of_answer = {answer: standing(some) for answer, some in given.items()}
    for answer, episode, task, wording, key, points, met in verdicts.values_list(
        "grade__answer", _EPISODE, f"{_EPISODE}__task", "wording", "criterion_id", "points", "met"
    ):
        said = of_answer.get(answer, {}).get(wording)
        if said.met if said else met:
            yield (task, wording), _Share(key, points, 1, 1, a_hit=episode)
        else:
            yield (task, wording), _Share(key, points, 1, 0, a_miss=episode)


def _with_unanswered(
    run: Run,
    measure: str,
    results: Sequence[TaskResult],
    own: dict[Place, _Share],
    others: dict[Place, _Share],
) -> dict[Place, _Share]:
    """A rollout with no answer misses whatever earns points, and gets no credit for no errors."""
    of_task = {result.task_id: result for result in results}
    unanswered = run.episodes.filter(UNANSWERED, **{measure: None}).order_by()
    examples = dict(unanswered.values_list("task").annotate(Max("pk")))
    shares = {}
    for place, known in (others | own).items():
        if (result := of_task.get(place[0])) is None:
            continue
        share = replace(known) if place in own else _Share(known.criterion_id, known.points)
        if share.points > 0 and (place in own or result.unanswered == result.counted):
            share.add(result.unanswered, 0, None, examples.get(place[0]))
        if share.rollouts:
            shares[place] = share
    return shares


def _examples(first: _Share, second: _Share) -> tuple[int | None, int | None]:
    return (first.a_hit, second.a_miss) if first.met > second.met else (first.a_miss, second.a_hit)
