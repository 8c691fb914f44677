"""Opening, finding and ending sessions."""

import logging
from dataclasses import dataclass, field
from datetime import date, timedelta

from django.conf import settings
from django.db import IntegrityError, transaction
from django.db.models.functions import Now
from django.dispatch import Signal
from django.utils import timezone

from adr_site.errors import GoneError, InputError, NotFoundError
from adr_site.logs import note_episode
from adr_site.prepared import Select, insert, save
from adr_site.text import digest
from environments import catalog
from environments.base import TRAIN, Opening, SessionRequest
from environments.callers import Caller
from environments.daily_runs import join_daily_run
from environments.keys import Keys, seal, unseal
from environments.limits import check_room_for_session
from environments.models import Session
from runs.episodes import new_episode, set_ended
from runs.models import Episode, EpisodeStatus, Run
from runs.naming import join_run
from tasks_app.models import ReleaseItem
from tasks_app.redaction import redact_again

logger = logging.getLogger(__name__)

# Sent with `session`, once the end of its episode has been committed.
episode_ended = Signal()

_WITH_EPISODE = Session.objects.select_related("episode")
_LOCKED = Select(lambda sid: _WITH_EPISODE.filter(sid=sid).select_for_update(no_key=True))
_WITH_QUESTION = Select(
    lambda sid: (
        Session.objects.filter(sid=sid)
        .select_related("episode__version")
        .defer(*(f"episode__version__{name}" for name in ("criteria", "reference_answer")))
    )
)
_BARE = Select(
    lambda sid: Session.objects.filter(sid=sid).only(
        "owner", "request_digest", "last_seen_at", "closed_at"
    )
)


def open_session(caller: Caller, sid: str, request: SessionRequest) -> Session:
    """Start an episode. The same request under the same id gives the same session again."""
    request_digest = digest(repr(request))
    if _BARE.first(sid) is None:
        environment = catalog.environment_named(request.environment)
        item = catalog.requested_item(environment, request)
        try:
            with transaction.atomic():
                check_room_for_session(caller)
                if request.run:
                    run = join_run(request.run, caller.user)
                else:
                    run = join_daily_run(caller, environment)
                return environment.open(Opening(caller, sid, request, request_digest, item, run))
        except IntegrityError:
            pass  # A retry of this request got there first.
    found = _BARE.first(sid)
    if not (found and _is_own(caller, found) and found.request_digest == request_digest):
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
    insert(episode)
    session = Session(
        sid=sid,
        episode=episode,
        owner=caller.user,
        request_digest=request_digest,
        split=terms.split,
        judge=terms.judge,
        sealed_keys=seal(terms.keys),
        may_use_server_keys=caller.may_use_server_keys,
        last_seen_at=episode.started_at,
        # The built-in agent has no token, and its own limit.
        open_for=caller.token_number if request_digest else None,
    )
    insert(session)
    _log_when_stored(episode, "Started")
    return session


def get_session(caller: Caller, sid: str, *, lock: bool = False) -> Session:
    """The caller's open session, which now counts as seen. Unlocked, it comes with its question."""
    session = _seen(caller, (_LOCKED if lock else _WITH_QUESTION).first(sid))
    note_episode(session.episode.uid)
    return session


def keep_alive(caller: Caller, sid: str) -> None:
    _seen(caller, _BARE.first(sid))


def lock_session(sid: str) -> Session:
    """The session and its episode as they are now, held until the transaction ends."""
    session = _LOCKED.first(sid)
    if session is None:
        raise NotFoundError("There is no such session.")
    note_episode(session.episode.uid)
    return session


def spendable_keys(session: Session) -> Keys:
    keys = unseal(session.sealed_keys)
    return keys.or_the_servers() if session.may_use_server_keys else keys


def end_episode(session: Session) -> None:
    """Save the episode's end and wipe the keys. The caller holds the lock and set the status."""
    set_ended(session.episode)
    save(session.episode)
    session.sealed_keys, session.open_for = "", None
    save(session, "sealed_keys", "open_for")
    _log_when_stored(session.episode, "Ended")
    assert session.episode.task_id is not None
    redact_again(session.episode.task_id, since=session.episode.started_at)
    transaction.on_commit(lambda: episode_ended.send(Session, session=session), robust=True)


def close_session(caller: Caller, sid: str) -> None:
    """Closing one that is unknown or already closed does nothing."""
    session = _BARE.first(sid)
    if session and _is_own(caller, session) and not session.closed_at:
        _close(sid)


def expire_sessions() -> None:
    # Its last request may be a tenth of the limit later than the one that was recorded.
    long_ago = timezone.now() - 1.1 * _idle_limit()
    idle = Session.objects.filter(closed_at=None, last_seen_at__lt=long_ago)
    for sid in list(idle.values_list("sid", flat=True)):
        with transaction.atomic():
            if lock_session(sid).last_seen_at < long_ago:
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
    # Grading that is under way has the keys in memory, and goes on.
    if session.episode.status == EpisodeStatus.OPEN:
        session.episode.status = EpisodeStatus.ABANDONED
        end_episode(session)
    session.closed_at, session.sealed_keys = timezone.now(), ""
    save(session, "closed_at", "sealed_keys")


@transaction.atomic
def _give_up_grading(sid: str) -> None:
    session = lock_session(sid)
    if session.episode.status == EpisodeStatus.GRADING:
        session.episode.status = EpisodeStatus.UNGRADED
        session.episode.error = "The server stopped while grading, and the agent did not ask again."
        end_episode(session)


def _is_own(caller: Caller, session: Session) -> bool:
    return session.owner_id == (caller.user.pk if caller.user else None)


def _seen(caller: Caller, session: Session | None) -> Session:
    if session is None or not _is_own(caller, session):
        raise NotFoundError("There is no such session.")
    if session.closed_at:
        raise GoneError("This session has been deleted, or has expired.")
    now = timezone.now()
    # Often enough to keep it alive, without a write for every ping.
    if now - session.last_seen_at > _idle_limit() / 10:
        session.last_seen_at = now
        save(session, "last_seen_at")
    return session


def _log_when_stored(episode: Episode, event: str) -> None:
    def log() -> None:
        reward = "no reward" if episode.paid_reward is None else f"reward {episode.paid_reward}"
        state = f"{episode.status}, {reward}" if episode.ended_at else f"run {episode.run_id}"
        logger.info("%s: %s", event, state, extra={"episode_id": episode.uid})

    note_episode(episode.uid)
    if logger.isEnabledFor(logging.INFO):
        transaction.on_commit(log)


def _idle_limit() -> timedelta:
    return timedelta(seconds=settings.ADR_SESSION_IDLE_SECONDS)
