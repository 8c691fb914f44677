"""How long an upload's events are kept beside its episode, and what redaction does to them."""

from datetime import timedelta
from typing import Any

from django.utils import timezone

from environments.rollouts.building import answer_digest, holding
from environments.rollouts.models import Rollout
from environments.rollouts.transcript import Upload
from runs.models import Episode, EpisodeStatus, Source
from tasks_app.models import Task

CLOSED_AFTER = timedelta(days=1)
_CLOSED_AT_ONCE = 200
_PROMPT = ("system_message", "user_message")


def close_idle_rollouts() -> None:
    idle = Rollout.objects.filter(last_event_at__lt=timezone.now() - CLOSED_AFTER, is_behind=False)
    for rollout in idle.only("episode")[:_CLOSED_AT_ONCE]:
        with holding(rollout.pk):
            if idle.filter(pk=rollout.pk).update(last_event_at=None, question=""):
                was_played = rollout.messages.exclude(type__in=_PROMPT).exists()
                rollout.messages.all().delete()
                Episode.objects.filter(
                    pk=rollout.episode_id, source=Source.UPLOADED, status=EpisodeStatus.OPEN
                ).update(status=EpisodeStatus.ABANDONED, is_cancelled=not was_played)


def refresh_digests(task: Task, **_: Any) -> None:
    """An upload is paired with its episode by the answer, which a redaction may have changed."""
    for rollout in Rollout.objects.filter(task=task, last_event_at__isnull=False):
        rollout.answer_digest = answer_digest(Upload(list(rollout.messages.all())).answer)
        rollout.save(update_fields=["answer_digest"])
