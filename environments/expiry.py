"""Housekeeping for what agents and dead processes leave behind."""

from django.db import transaction
from django.db.models.functions import Now
from django.utils import timezone

from environments.models import Session
from environments.sessions import close_now, end_episode, idle_limit, lock_session, noting_outages
from runs.models import EpisodeStatus


def expire_sessions() -> None:
    with noting_outages():
        _close_idle_sessions()
        _end_stranded_episodes()


def _close_idle_sessions() -> None:
    # A session's last request may be a tenth of the limit later than the one that was recorded.
    long_ago = timezone.now() - 1.1 * idle_limit()
    idle = Session.objects.filter(closed_at=None, last_seen_at__lt=long_ago)
    for sid in list(idle.values_list("sid", flat=True)):
        with transaction.atomic():
            if lock_session(sid).last_seen_at < long_ago:
                close_now(sid)


def _end_stranded_episodes() -> None:
    """Their grader has died, and with the session closed no retried call will take over."""
    stranded = Session.objects.filter(
        closed_at__isnull=False, episode__status=EpisodeStatus.GRADING
    ).exclude(episode__answer__claim_expires_at__gte=Now())
    for sid in list(stranded.values_list("sid", flat=True)):
        _give_up_grading(sid)


@transaction.atomic
def _give_up_grading(sid: str) -> None:
    session = lock_session(sid)
    if session.episode.status == EpisodeStatus.GRADING:
        session.episode.status = EpisodeStatus.UNGRADED
        session.episode.error = "The server stopped while grading, and the agent did not ask again."
        end_episode(session)
