"""Storing a grade for an episode that has ended, and may have changed while its judge worked."""

from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto

from django.db import transaction

from grading.core.judging import Judgement
from grading.grades import store_grade
from grading.models import Answer
from runs.episodes import lock_episode, set_grade
from runs.models import Episode
from tasks_app.models import Version
from tasks_app.redaction import redact_again


class Effect(Enum):
    STORED = auto()
    # Stored, and the reward that the episode had is now another.
    CHANGED = auto()
    # Not stored: the answer is gone, or has been graded on a later version meanwhile.
    OVERTAKEN = auto()


@dataclass(frozen=True)
class LateGrade:
    episode_id: int
    answer: Answer
    version: Version
    judgement: Judgement
    # From before the episode and the version were read.
    read_at: datetime


@transaction.atomic
def store_late_grade(late: LateGrade) -> Effect:
    try:
        episode = lock_episode(late.episode_id)
    except Episode.DoesNotExist:
        return Effect.OVERTAKEN
    if _is_overtaken(late, episode):
        return Effect.OVERTAKEN
    before = episode.reward
    set_grade(episode, store_grade(late.answer, late.version, late.judgement))
    episode.save()
    redact_again(late.version.task_id, since=late.read_at)
    return Effect.STORED if before in (None, episode.reward) else Effect.CHANGED


def _is_overtaken(late: LateGrade, episode: Episode) -> bool:
    if episode.answer_id != late.answer.pk:
        return True
    if (grade := episode.grade) is None:
        return False
    return grade.created_at >= late.read_at and grade.version.number > late.version.number
