"""Grading a run's answers again, on the server's key. Earlier grades and paid rewards stay."""

import asyncio
from dataclasses import dataclass
from datetime import datetime

from django.conf import settings
from django.utils import timezone

from adr_site.database import in_db
from adr_site.loops import run_async
from adr_site.progress import Progress, no_progress
from adr_site.retries import Patience
from adr_site.text import count_of
from grading.judges import Judge, server_judge
from grading.judging import Judgement, judge_answer
from grading.model_client import AccountError
from runs.late_grades import Effect, LateGrade, store_late_grade
from runs.regrade.plan import Plan, Work, batches, work_for

# Nobody is waiting on a socket, so a rate limit can be sat out.
_PATIENCE = Patience(throttles=30, longest_wait=600)


@dataclass
class Regraded:
    judge: str
    graded: int = 0
    changed: int = 0
    failed: int = 0
    overtaken: int = 0
    last_error: str = ""
    input_tokens: int = 0
    output_tokens: int = 0


def judge_for(plan: Plan) -> Judge | None:
    """Rescoring calls no judge, so it needs no key."""
    return server_judge(plan.judge, _PATIENCE) if plan.calls else None


def regrade(plan: Plan, progress: Progress = no_progress) -> Regraded:
    """Each grade is stored as it is made, so running it again pays only for the rest."""
    return run_async(_regrade(plan, judge_for(plan), progress))


async def _regrade(plan: Plan, judge: Judge | None, progress: Progress) -> Regraded:
    result = Regraded(plan.judge)
    account_errors: list[AccountError] = []

    async def take_turns(queue: list[Work], read_at: datetime) -> None:
        while queue and not account_errors:
            work = queue.pop()
            judgement = await _judgement(work, judge)
            late = LateGrade(work.episode_id, work.answer, work.version, judgement, read_at)
            _count(result, judgement, await in_db(store_late_grade, late))
            if isinstance(judgement.error, AccountError):
                account_errors.append(judgement.error)
            progress(result.graded + result.failed + result.overtaken, len(plan.episode_ids))

    for batch in batches(plan.episode_ids):
        read_at = timezone.now()
        queue = await in_db(work_for, batch, plan)
        # Few answers at a time, so that a stop wastes few calls.
        at_once = max(1, settings.ADR_JUDGE_CONCURRENCY // 4)
        await asyncio.gather(*(take_turns(queue, read_at) for _ in range(at_once)))
        if account_errors:
            done = count_of(result.graded, "episode")
            raise AccountError(f"{account_errors[0]} Stopped after {done}, which are kept.")
    return result


async def _judgement(work: Work, judge: Judge | None) -> Judgement:
    rubric = work.version.rubric
    if not work.calls:
        return Judgement(work.judge, work.prompt_version, rubric, work.known)
    judge = judge or server_judge(work.judge, _PATIENCE)
    return await judge_answer(judge, work.version.question, work.answer.text, rubric, work.known)


def _count(result: Regraded, judgement: Judgement, effect: Effect) -> None:
    if effect == Effect.OVERTAKEN:
        result.overtaken += 1
    elif judgement.error:
        result.failed += 1
    else:
        result.graded += 1
    result.changed += effect == Effect.CHANGED
    result.last_error = str(judgement.error or result.last_error)
    result.input_tokens += judgement.usage.input_tokens
    result.output_tokens += judgement.usage.output_tokens
