"""Opening, finding and ending sessions."""

from dataclasses import dataclass, field
from datetime import date, timedelta

from django.conf import settings
from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.dispatch import Signal
from django.utils import timezone

from adr_site.errors import GoneError, InputError, NotFoundError
from adr_site.text import digest
from environments import catalog
from environments.base import TRAIN, Opening, SessionRequest
from environments.callers import Caller
from environments.keys import Keys, seal, unseal
from environments.models import Session
from runs.episodes import new_episode, set_ended
from runs.models import EpisodeStatus, Run
from runs.naming import daily_run_name, join_run
from tasks_app.models import ReleaseItem

# Sent with `session`, once the end of its episode has been committed.
episode_ended = Signal()


def open_session(caller: Caller, sid: str, request: SessionRequest) -> Session:
    """Start an episode. The same request under the same id gives the same session again."""
    request_digest = digest(repr(request))
    if not Session.objects.filter(sid=sid).exists():
        environment = catalog.environment_named(request.environment)
        item = catalog.requested_item(environment, request)
        try:
            with transaction.atomic():
                run = join_run(request.run or daily_run_name(caller.token), caller.user)
                return environment.open(Opening(caller, sid, request, request_digest, item, run))
        except IntegrityError:
            pass  # A retry of this request got there first.
    same = _own(caller).filter(sid=sid, request_digest=request_digest)
    if not same.exists():
        raise InputError("A session with this id already exists.")
    return get_session(caller, sid)


@dataclass(frozen=True)
class Terms:
    """What an episode is played under. None of it changes during the episode."""

    run: Run
    judge: str
    # Empty in an environment that has no web, and so no cutoff.
    archive: str
    keys: Keys = field(default_factory=Keys)
    cutoff: date | None = None
    training_step: int | None = None
    split: str = TRAIN


@transaction.atomic(savepoint=False)
def create_session(
    caller: Caller, sid: str, item: ReleaseItem, terms: Terms, request_digest: str = ""
) -> Session:
    episode = new_episode(terms.run, item.version)
    episode.release, episode.archive = item.release, terms.archive
    if terms.archive:
        episode.cutoff = terms.cutoff or item.cutoff or episode.started_at.date()
    episode.training_step = terms.training_step
    episode.save()
    return Session.objects.create(
        sid=sid,
        episode=episode,
        owner=caller.user,
        request_digest=request_digest,
        split=terms.split,
        judge=terms.judge,
        sealed_keys=seal(terms.keys),
        may_use_server_keys=caller.may_use_server_keys,
        last_seen_at=episode.started_at,
    )


def get_session(caller: Caller, sid: str, *, lock: bool = False) -> Session:
    """The caller's open session, which now counts as seen."""
    sessions = _locking(_own(caller)) if lock else _own(caller).select_related("episode")
    try:
        session = sessions.get(sid=sid)
    except Session.DoesNotExist:
        raise NotFoundError("There is no such session.") from None
    if session.closed_at:
        raise GoneError("This session has been deleted, or has expired.")
    now = timezone.now()
    # Often enough to keep it alive, without a write for every ping.
    if now - session.last_seen_at > _idle_limit() / 10:
        Session.objects.filter(sid=sid).update(last_seen_at=now)
    return session


def lock_session(sid: str) -> Session:
    """The session and its episode as they are now, held until the transaction ends."""
    return _locking(Session.objects.all()).get(sid=sid)


def spendable_keys(session: Session) -> Keys:
    keys = unseal(session.sealed_keys)
    return keys.or_the_servers() if session.may_use_server_keys else keys


def end_episode(session: Session) -> None:
    """Save the episode's end and wipe the keys. The caller holds the lock and set the status."""
    set_ended(session.episode)
    session.episode.save()
    session.sealed_keys = ""
    session.save(update_fields=["sealed_keys"])
    transaction.on_commit(lambda: episode_ended.send(Session, session=session), robust=True)


def close_session(caller: Caller, sid: str) -> None:
    """Closing one that is unknown or already closed does nothing."""
    if _own(caller).filter(sid=sid, closed_at=None).exists():
        _close(sid)


def expire_sessions() -> None:
    idle = Session.objects.filter(closed_at=None, last_seen_at__lt=timezone.now() - _idle_limit())
    for sid in list(idle.values_list("sid", flat=True)):
        _close(sid)
    # Their grader has died, and with the session closed no retried call will take over.
    stranded = Session.objects.filter(
        closed_at__isnull=False, episode__status=EpisodeStatus.GRADING
    ).exclude(episode__answer__claim_expires_at__gte=Now())
    for sid in list(stranded.values_list("sid", flat=True)):
        _give_up_grading(sid)


@transaction.atomic
def _close(sid: str) -> None:
    session = lock_session(sid)
    catalog.environment_playing(session.episode).close(session)
    # Grading that is under way has the keys in memory, and goes on.
    if session.episode.status == EpisodeStatus.OPEN:
        session.episode.status = EpisodeStatus.ABANDONED
        end_episode(session)
    Session.objects.filter(sid=sid).update(closed_at=timezone.now(), sealed_keys="")


@transaction.atomic
def _give_up_grading(sid: str) -> None:
    session = lock_session(sid)
    if session.episode.status == EpisodeStatus.GRADING:
        session.episode.status = EpisodeStatus.UNGRADED
        session.episode.error = "The server stopped while grading, and the agent did not ask again."
        end_episode(session)


def _own(caller: Caller) -> QuerySet[Session]:
    return Session.objects.filter(owner=caller.user)


def _locking(sessions: QuerySet[Session]) -> QuerySet[Session]:
    return sessions.select_related("episode").select_for_update(no_key=True)


def _idle_limit() -> timedelta:
    return timedelta(seconds=settings.ADR_SESSION_IDLE_SECONDS)
