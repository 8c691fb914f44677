"""ARE's result as an answer, a grade and verdicts, which is how every page and file reads it."""

from django.db.models import QuerySet

from are_gaia2.install import ARE_VERSION
from are_gaia2.records import Result
from environments.gaia2.actions import REPORT_USAGE
from environments.models import Session
from grading.core.verdicts import Finding
from grading.grades import write_grades
from grading.models import Answer, Grade
from runs.episodes import set_answer, set_paid_grade
from runs.models import Episode, EpisodeStatus, Step, StepState
from tasks_app.content import Criterion

# Raise the last number whenever our checks on top of ARE's could change a verdict.
_RULES = f"{ARE_VERSION}-2"


def set_result(session: Session, result: Result) -> None:
    """The caller holds the lock, and saves the episode."""
    episode = session.episode
    _count_tokens(episode, result)
    if result.reward is None:
        episode.status, episode.error = EpisodeStatus.FAILED, result.error
        return
    assert episode.version is not None
    set_answer(episode, answer := Answer.objects.create(text=result.answer))
    grade = Grade(
        answer=answer,
        version=episode.version,
        judge=session.judge,
        prompt_version=_RULES,
        reward=result.reward,
    )
    rubric = episode.version.rubric
    write_grades([(grade, rubric, {item.wording: _finding(item, result) for item in rubric})])
    set_paid_grade(episode, grade)


def _finding(criterion: Criterion, result: Result) -> Finding:
    found = next((one for one in result.verdicts if one.wording.strip() == criterion.wording), None)
    if found is None:
        # A scenario with no oracle event has one criterion, which is to pass.
        return Finding(bool(result.success), result.rationale)
    return Finding(found.outcome == "matched", f"{found.outcome}: {found.reason}")


def _count_tokens(episode: Episode, result: Result) -> None:
    """With an estimate among them, they stay unknown."""
    steps: QuerySet[Step] = episode.steps.filter(name=REPORT_USAGE, state=StepState.OK)
    if not result.estimated_turns and (reports := list(steps.values_list("input", flat=True))):
        episode.input_tokens = sum(report["prompt_tokens"] for report in reports)
        episode.output_tokens = sum(report["completion_tokens"] for report in reports)
