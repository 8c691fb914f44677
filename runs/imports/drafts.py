"""A transcript as the rows that it will be, with its reward worked out. Nothing is stored here."""

from dataclasses import dataclass, field

from grading.core.reward import tally
from grading.models import Answer, Grade
from runs.episodes import count_calls, new_episode, set_answer, set_claimed_reward
from runs.imports.matching import KnownTask
from runs.imports.readers.transcript import GivenVerdict, Transcript, Turn
from runs.imports.scrubbing import scrub_transcript
from runs.models import Details, Episode, EpisodeStatus, Run, Source, Step
from tasks_app.content import Criterion
from tasks_app.models import Version

DEFAULT_JUDGE = "imported"
# A reward that was rounded for a file is still the same reward.
_ROUNDING = 0.005


@dataclass
class Draft:
    episode: Episode
    fingerprint: str
    steps: list[tuple[Step, str]]
    notes: list[str]
    grade: Grade | None = None
    verdicts: list[tuple[Criterion, GivenVerdict]] = field(default_factory=list)
    details: Details | None = None


def step_of(turn: Turn, position: int) -> tuple[Step, str]:
    """A step and its text, for `set_texts`."""
    step = Step(
        position=position,
        kind=turn.kind,
        name=turn.name,
        input=turn.input,
        state=turn.state,
        error_code=turn.error_code,
        metadata=turn.metadata,
        started_at=turn.started_at,
        seconds=turn.seconds,
    )
    return step, turn.text


def make_draft(run: Run, given: Transcript, task: KnownTask | None, fingerprint: str) -> Draft:
    if task and given.verdicts_by_id:
        _word_verdicts(given, task)
    if task and task.scrub:
        scrub_transcript(given, task.scrub)
    version = task.version_for(given.question, given.verdicts) if task else None
    steps = [step_of(turn, position) for position, turn in enumerate(given.steps, 1)]
    draft = Draft(_episode(run, version, given), fingerprint, steps, given.notes)
    count_calls(draft.episode, (step for step, _ in steps))
    if version is None:
        draft.notes.append("No task has this id, and no one task this question: there is no rubric")
    if version and not version.type.has_rubric and given.details:
        draft.details = Details(episode=draft.episode, record=given.details)
    if given.has_failed:
        draft.episode.status = EpisodeStatus.FAILED
        return draft
    if version and given.verdicts:
        _add_grade(draft, version, given)
    elif given.verdicts or (given.verdicts_by_id and not version):
        draft.notes.append("Verdicts need their task. Import the tasks, and then this file again")
    _add_claim(draft, given)
    return draft


def _word_verdicts(given: Transcript, task: KnownTask) -> None:
    """By the first rubric. An id outlives a rewording, which the verdicts know nothing of."""
    rubric = next((version.rubric for version in reversed(task.versions) if version.rubric), ())
    renamed = task.scrub.id if task.scrub else str
    by_id = {renamed(id_): verdict for id_, verdict in given.verdicts_by_id.items()}
    given.verdicts = {item.wording: by_id[item.id] for item in rubric if item.id in by_id}
    if by_id.keys() - {item.id for item in rubric}:
        given.notes.append("Verdicts whose id is not in the task's rubric were left out")


def _episode(run: Run, version: Version | None, given: Transcript) -> Episode:
    episode = new_episode(run, version, given.started_at or given.ended_at)
    episode.source, episode.source_id = Source.IMPORTED, given.id
    if version is None:
        episode.unmatched_task_id, episode.unmatched_question = given.task_id, given.question
        episode.task_type = given.task_type
    episode.status = EpisodeStatus.ABANDONED
    if given.answer is not None:
        set_answer(episode, Answer(text=given.answer))
        episode.status = EpisodeStatus.UNGRADED
    if given.ended_at and given.started_at and given.ended_at >= given.started_at:
        episode.ended_at = given.ended_at
    episode.error, episode.is_cancelled = given.error, given.is_cancelled
    episode.paid_reward, episode.paid_judge = given.paid_reward, given.paid_judge
    episode.archive, episode.cutoff = given.archive, given.cutoff
    episode.training_step = given.training_step
    episode.input_tokens, episode.output_tokens = given.input_tokens, given.output_tokens
    return episode


def _add_grade(draft: Draft, version: Version, given: Transcript) -> None:
    episode, rubric = draft.episode, version.rubric
    draft.verdicts = [
        (item, given.verdicts[item.wording]) for item in rubric if item.wording in given.verdicts
    ]
    if len({item.wording for item, _ in draft.verdicts}) < len(given.verdicts):
        draft.notes.append("Verdicts whose wording is not in the task's rubric were left out")
    if any(verdict.points not in (None, item.points) for item, verdict in draft.verdicts):
        draft.notes.append("The verdicts' points are not the rubric's, which were used instead")
    if not draft.verdicts:
        return

    judge = given.judge or DEFAULT_JUDGE
    draft.grade = Grade(version_id=version.pk, judge=judge, prompt_version=given.prompt_version)
    if len(draft.verdicts) < len(rubric):
        draft.notes.append("Some criteria have no verdict, so the verdicts give no reward")
        episode.error = draft.grade.error = (
            f"The file has verdicts on {len(draft.verdicts)} of the {len(rubric)} criteria."
        )
    elif not version.type.has_rubric:
        _take_given_reward(draft, draft.grade, given)
    else:
        _complete_grade(draft, draft.grade, given)


def _take_given_reward(draft: Draft, grade: Grade, given: Transcript) -> None:
    """With no rubric, verdicts explain a reward. They do not add up to it or take corrections."""
    episode = draft.episode
    for _, verdict in draft.verdicts:
        verdict.corrected_met = None
    if given.reward is None or not 0 <= given.reward <= 1:
        own = grade.version.type
        draft.notes.append(f"A {own.noun}'s verdicts give no reward without {own.judged_by}'s")
        episode.error = grade.error = "The file has no reward from ARE."
        return
    episode.reward = episode.corrected_reward = grade.reward = given.reward
    episode.judge, episode.status, episode.error = grade.judge, EpisodeStatus.GRADED, ""


def _complete_grade(draft: Draft, grade: Grade, given: Transcript) -> None:
    """What `runs.episodes.set_grade` does, for a grade and corrections that are not yet stored."""
    judged = [(item.points, verdict.met) for item, verdict in draft.verdicts]
    corrected = [
        (item.points, verdict.met if verdict.corrected_met is None else verdict.corrected_met)
        for item, verdict in draft.verdicts
    ]
    episode = draft.episode
    episode.reward = grade.reward = tally(judged).reward
    episode.corrected_reward = tally(corrected).reward
    episode.judge, episode.status, episode.error = grade.judge, EpisodeStatus.GRADED, ""
    stated = given.corrected_reward
    if stated is not None and abs(stated - episode.corrected_reward) > _ROUNDING:
        draft.notes.append(
            "corrected_reward is unused, as the verdicts' corrected_met give another"
        )


def _add_claim(draft: Draft, given: Transcript) -> None:
    """The file's reward counts only where verdicts give none. Beside them it is just shown."""
    episode, claim = draft.episode, given.claimed_reward
    judge = given.claimed_judge or ("" if claim is not None else given.judge)
    if episode.reward is not None:
        if given.reward is not None and abs(given.reward - episode.reward) > _ROUNDING:
            draft.notes.append("The verdicts give the reward. The file's differs, and is a claim")
            claim = given.reward
        if claim is not None:
            episode.claimed_reward, episode.claimed_judge = claim, judge
    elif given.reward is not None:
        set_claimed_reward(episode, given.reward, judge)
        if episode.answer is None:
            episode.error = given.error
        if given.corrected_reward is not None:
            episode.corrected_reward = given.corrected_reward
        if not 0 <= given.reward <= 1:
            draft.notes.append("The claimed reward is outside 0 to 1, and was kept as it is")
