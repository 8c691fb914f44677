"""How often a long rollout's episode is worked out again.

That reads all of its messages, so doing it for each batch would cost the square of its length.
Instead all the readings together may come to a few times its length. An episode that this leaves
behind is in progress until its rollout ends, or until housekeeping finds it quiet.
"""

from collections.abc import Iterable
from datetime import timedelta

from django.utils import timezone

from adr_site.db.bulk import in_chunks
from environments.rollouts.building import rebuild, rollout_lock
from environments.rollouts.joining import join_served_episode
from environments.rollouts.models import Rollout
from environments.rollouts.redaction import MESSAGE_FIELDS
from runs.models import Episode, EpisodeStatus, Source
from tasks_app.redaction import scrubber_for
from tasks_app.redaction.places import rewrite_fields

# With no more messages than this, an episode is always up to date.
SHORT = 256
QUIET_AFTER = timedelta(seconds=10)
# A rebuild is put off once this many times the rollout's length has been read. A rollout that
# seems to be ending is allowed more.
_WHILE_GOING, _AT_A_REPLY, _AT_THE_END = 0.5, 2, 4
_CAUGHT_UP_AT_ONCE = 20


def fall_behind(rollout: Rollout, new: Iterable[int]) -> bool:
    """Put off the next rebuild, if it is too early for one. `new` are the indexes just stored."""
    count = rollout.messages.count()
    if count <= SHORT or rollout.messages_read <= count * _allowance(rollout, count):
        return False
    if rollout.task and rollout.task.redactions.exists():
        scrub = scrubber_for(rollout.task)
        for chunk in in_chunks(new):
            rewrite_fields(rollout.messages.filter(index__in=chunk), MESSAGE_FIELDS, scrub)
    rollout.is_behind, rollout.answer_digest = True, ""
    rollout.save()
    Episode.objects.filter(pk=rollout.episode_id, source=Source.UPLOADED, grade=None).update(
        status=EpisodeStatus.OPEN, reward=None, corrected_reward=None
    )
    return True


def rebuild_and_count(rollout: Rollout) -> None:
    count = rollout.messages.count()
    rollout.messages_read += count if count > SHORT else 0
    rollout.is_behind = False
    rebuild(rollout)


def catch_up() -> None:
    quiet = Rollout.objects.filter(is_behind=True, last_event_at__lt=timezone.now() - QUIET_AFTER)
    for event_id in list(quiet.values_list("pk", flat=True)[:_CAUGHT_UP_AT_ONCE]):
        with rollout_lock(event_id):
            if rollout := quiet.filter(pk=event_id).first():
                rebuild_and_count(rollout)
        join_served_episode(event_id)


def _allowance(rollout: Rollout, count: int) -> float:
    last = rollout.messages.only("index", "type", "is_finished", "rollout").last()
    if last is None or last.index >= count:
        return _WHILE_GOING
    if last.is_finished:
        return _AT_THE_END
    return _AT_A_REPLY if last.type == "assistant_message" else _WHILE_GOING
