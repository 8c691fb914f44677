"""Which rubric an episode should be graded on today."""

from django.db.models import F, QuerySet

from runs.models import Episode, EpisodeStatus, Run
from tasks_app.content import SCENARIO
from tasks_app.models import Version


def version_to_grade_on(episode: Episode) -> Version | None:
    """The task's accepted version, if it is newer and asks the question that was answered.

    A proposal counts only once it has been reviewed. None if there is no rubric to go by.
    """
    if episode.version is None or episode.task is None or episode.task_type == SCENARIO:
        return None
    last = episode.grade.version if episode.grade else episode.version
    newest = episode.task.accepted or (None if last.criteria else episode.task.current)
    if newest and newest.number > last.number and newest.question == last.question:
        last = newest
    return last if last.criteria else None


def gradable_episodes(run: Run) -> QuerySet[Episode]:
    """Those with an answer and a task, which no agent is waiting on. Scenarios are ARE's."""
    answered = run.episodes.filter(answer__isnull=False, version__isnull=False)
    return answered.exclude(status=EpisodeStatus.GRADING).exclude(task_type=SCENARIO)


def stale_episodes(run: Run) -> QuerySet[Episode]:
    return gradable_episodes(run).filter(
        task__accepted__number__gt=F("grade__version__number"),
        task__accepted__question=F("grade__version__question"),
    )
