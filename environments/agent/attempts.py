"""The tries at a run's rollouts, and the lease that lets one process at a time make them."""

import time
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from adr_site.errors import ConflictError
from environments.agent.models import Attempt, Control
from environments.agent.plans import Plan
from environments.base import Opening, SessionRequest
from environments.callers import Caller
from environments.gaia2.playing import open_episode
from environments.models import Session
from environments.opening import Terms, create_session
from environments.sessions import close_session, end_episode, lock_session
from grading.costs import Line
from runs.models import UNDER_WAY, Episode, EpisodeStatus, Run, Step, StepKind
from runs.transcripts.bodies import set_texts
from tasks_app.models import ReleaseItem

# Such a rollout is never played again.
FINISHED = Q(is_forfeited=True) | Q(episode__answer__isnull=False)
CANCELLED = "The run was cancelled."
DIED = "The process that was playing the run stopped."
_LIFETIME = timedelta(seconds=15)
_LOOK_SECONDS = 0.2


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


@dataclass(frozen=True)
class Lease:
    run: Run
    holder: uuid.UUID

    @property
    def row(self) -> QuerySet[Control]:
        return Control.objects.filter(run=self.run, holder=self.holder)

    @transaction.atomic
    def renew(self) -> bool:
        """Also keeps the sessions alive through a slow turn. True if someone asks to cancel."""
        self._extend()
        open_sessions(self.run).update(last_seen_at=timezone.now())
        return self.row.filter(cancel_requested=True).exists()

    @transaction.atomic
    def begin(self, plan: Plan, rollout: Rollout) -> Session:
        """The row stays locked meanwhile, so no episode opens after the lease is given back."""
        self._extend()
        return begin_attempt(self.run, plan, rollout)

    @transaction.atomic
    def give_back(self, stop_reason: str) -> None:
        if self.row.update(holder=None, held_until=None, stop_reason=stop_reason):
            end_attempts(self.run, stop_reason)

    def _extend(self) -> None:
        if not self.row.update(held_until=Now() + _LIFETIME):
            raise ConflictError("This process fell silent, and the run was taken from it.")


def take_lease(run: Run) -> Lease:
    """A holder that has just been killed is waited out. One that renews is alive."""
    lease = Lease(run, uuid.uuid4())
    first_seen = held_until(run)
    while not _take(lease):
        if held_until(run) not in (first_seen, None):
            raise already_playing(run)
        time.sleep(_LOOK_SECONDS)
    return lease


def held_until(run: Run) -> datetime | None:
    """None if nobody is playing the run."""
    live = Control.objects.filter(run=run, held_until__gte=Now())
    return live.values_list("held_until", flat=True).first()


def already_playing(run: Run) -> ConflictError:
    return ConflictError(f"The run {run.name!r} is being played already.")


@transaction.atomic
def clear_up(run: Run, stop_reason: str) -> None:
    """End what a dead holder left open. A run that someone is playing is left alone."""
    if _free(run).update(holder=None, held_until=None, stop_reason=stop_reason):
        end_attempts(run, stop_reason)


@transaction.atomic
def _take(lease: Lease) -> bool:
    taken = _free(lease.run).update(
        holder=lease.holder, held_until=Now() + _LIFETIME, cancel_requested=False, stop_reason=""
    )
    if taken:
        end_attempts(lease.run, DIED)
    return bool(taken)


def _free(run: Run) -> QuerySet[Control]:
    return Control.objects.filter(run=run).exclude(held_until__gte=Now())
