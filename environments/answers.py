"""The terminal call: the answer is kept first, then graded, and paid once."""

import asyncio
import logging

from django.db import transaction

from adr_site.database import in_db
from adr_site.errors import AppError
from environments.models import Session
from environments.outcomes import Outcome, outage, store_outcome, stored_outcome
from environments.sessions import end_episode, lock_session, spendable_keys
from grading.claims import renewing, take_claim
from grading.grades import store_grade
from grading.judges import OFFLINE, make_judge
from grading.judging import Judgement, judge_answer
from grading.model_client import AccountError, ModelError
from grading.models import Answer
from runs.episodes import set_answer, set_grade
from runs.models import Episode, EpisodeStatus, Step, StepState
from tasks_app.models import Version

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.25
_ACCOUNT_FAULT = "refused the key or the model's name, or the key's quota is spent"


def keep_answer(episode: Episode, text: str) -> None:
    set_answer(episode, Answer.objects.create(text=text))
    episode.status = EpisodeStatus.GRADING
    episode.save(update_fields=["answer", "answer_length", "status"])


async def grade_live(session: Session, step: Step) -> Outcome:
    """Grade the answer, or wait for the process that is doing so and take over if it dies."""
    answer, version = await in_db(_answer_and_version, session.episode)
    while not (claim := await in_db(take_claim, answer.pk)):
        await asyncio.sleep(_POLL_SECONDS)
        if outcome := await in_db(stored_outcome, step):
            return outcome
    async with renewing(answer.pk, claim):
        judgement = await _judge(session, answer, version)
        return await in_db(_settle, session.sid, step, answer, version, judgement)


def _answer_and_version(episode: Episode) -> tuple[Answer, Version]:
    assert episode.answer is not None
    assert episode.version is not None
    return episode.answer, episode.version


async def _judge(session: Session, answer: Answer, version: Version) -> Judgement:
    uid = session.episode.uid
    try:
        judge = make_judge(session.judge, spendable_keys(session).judge)
        judgement = await judge_answer(judge, version.question, answer.text, version.rubric)
    except Exception as error:
        logger.exception("Episode %s could not be graded", uid)
        cause = (
            str(error) if isinstance(error, AppError) else "Grading failed. See the server's log."
        )
        return Judgement(session.judge, "", version.rubric, {}, ModelError(cause))
    if judgement.error:
        logger.warning("Episode %s was not graded: %s", uid, judgement.error)
    return judgement


@transaction.atomic
def _settle(
    sid: str, step: Step, answer: Answer, version: Version, judgement: Judgement
) -> Outcome:
    session = lock_session(sid)
    episode = session.episode
    outcome = _outcome(episode, judgement)
    if not store_outcome(step, outcome):
        return stored_outcome(step) or outcome
    set_grade(episode, store_grade(answer, version, judgement))
    episode.paid_reward = judgement.reward
    end_episode(session)
    return outcome


def _outcome(episode: Episode, judgement: Judgement) -> Outcome:
    """The reward and nothing else of the grade: even the judge's error may quote a criterion."""
    if judgement.reward is None:
        account = isinstance(judgement.error, AccountError)
        cause = _ACCOUNT_FAULT if account else "could not give its verdicts"
        message = f"The judge, {judgement.judge}, {cause}. The answer is kept for regrading."
        return outage(message, account=account)
    judge = (
        "the offline judge, which only matches words"
        if judgement.judge == OFFLINE
        else judgement.judge
    )
    return Outcome(
        StepState.OK,
        f"Reward: {judgement.reward:.4f}, from {judge}.",
        metadata={"episode": str(episode.uid), "judge": judgement.judge},
        reward=judgement.reward,
    )
