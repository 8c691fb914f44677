"""What the database keeps of the tries at a run's rollouts."""

import uuid
from collections.abc import Iterable
from dataclasses import dataclass

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from environments.agent.models import Attempt
from environments.agent.plans import Plan
from environments.base import Opening, SessionRequest
from environments.callers import Caller
from environments.gaia2.opening import open_episode
from environments.models import Session
from environments.opening import Terms, create_session
from environments.sessions import close_session, end_episode, lock_session
from grading.costs import Line
from runs.models import UNDER_WAY, Episode, EpisodeStatus, Run, Step, StepKind
from runs.transcripts.bodies import set_texts
from tasks_app.models import ReleaseItem

# Such a rollout is never played again.
FINISHED = Q(is_forfeited=True) | Q(episode__answer__isnull=False)


@dataclass(frozen=True)
class Rollout:
    position: int
    number: int


def attempts_of(run: Run) -> QuerySet[Attempt]:
    return Attempt.objects.filter(episode__run=run)


def has_played(run: Run) -> bool:
    """Whether the model has given the run a usable reply."""
    kinds = (StepKind.CALL, StepKind.ASSISTANT, StepKind.REASONING)
    return attempts_of(run).filter(episode__steps__kind__in=kinds).exists()


def missing_rollouts(run: Run, plan: Plan) -> list[Rollout]:
    """Every task comes once before any comes twice, so a run that stops early is still even."""
    finished = set(attempts_of(run).filter(FINISHED).values_list("position", "rollout"))
    return [
        Rollout(position, number)
        for number in range(1, plan.rollouts + 1)
        for position in plan.positions
        if (position, number) not in finished
    ]


def ungraded_episodes(run: Run) -> list[int]:
    waiting = attempts_of(run).filter(episode__status=EpisodeStatus.UNGRADED)
    return list(waiting.order_by("pk").values_list("pk", flat=True))


def caller_of(run: Run) -> Caller:
    return Caller(run.created_by, may_use_server_keys=True)


@transaction.atomic
def begin_attempt(run: Run, plan: Plan, rollout: Rollout) -> Session:
    items = ReleaseItem.objects.select_related("release", "version__task")
    item = items.get(release__name=plan.release, position=rollout.position)
    caller, sid = caller_of(run), str(uuid.uuid4())
    if plan.plays_scenarios:
        request = SessionRequest(item.version.task.key, split=plan.split)
        session = open_episode(Opening(caller, sid, request, "", item, run), plan.settings)
    else:
        terms = Terms(run, plan.judge, plan.archive, cutoff=plan.cutoff_for(item.cutoff))
        session = create_session(caller, sid, item, terms)
    Attempt.objects.create(
        episode=session.episode, position=rollout.position, rollout=rollout.number
    )
    return session


@transaction.atomic
def store_steps(episode: Episode, texts: Iterable[tuple[Step, str]]) -> None:
    for step, text in texts:
        step.episode, step.started_at = episode, step.started_at or timezone.now()
        set_texts([(step, text)])
        step.save()


@transaction.atomic
def store_usage(episode: Episode, used: Line) -> None:
    # An endpoint that counts no tokens leaves them unknown, which is not 0.
    if used.calls > used.unmetered_calls:
        Episode.objects.filter(pk=episode.pk).update(
            input_tokens=used.input_tokens, output_tokens=used.output_tokens
        )
    Attempt.objects.filter(pk=episode.pk).update(
        calls=used.calls, unmetered_calls=used.unmetered_calls, cached_tokens=used.cached_tokens
    )


@transaction.atomic
def end_attempt(
    sid: str, reason: str, status: str = EpisodeStatus.ABANDONED, *, is_forfeited: bool = False
) -> None:
    """Close the session. An episode that is still under way ends for this reason."""
    session = lock_session(sid)
    episode = session.episode
    if episode.status in UNDER_WAY:
        episode.status = EpisodeStatus.UNGRADED if episode.answer_id else status
        episode.error = reason
        episode.is_cancelled = episode.status == EpisodeStatus.ABANDONED and not is_forfeited
        end_episode(session)
        Attempt.objects.filter(pk=episode.pk).update(is_forfeited=is_forfeited)
    close_session(Caller(session.owner), sid)


def open_sessions(run: Run) -> QuerySet[Session]:
    return Session.objects.filter(closed_at=None, episode__run=run, episode__attempt__isnull=False)


def end_attempts(run: Run, reason: str) -> None:
    for sid in list(open_sessions(run).values_list("sid", flat=True)):
        end_attempt(sid, reason)
    # A try that is to be played again must not count against the model.
    unfinished = run.episodes.filter(status=EpisodeStatus.ABANDONED, attempt__is_forfeited=False)
    unfinished.filter(is_cancelled=False).update(is_cancelled=True)
