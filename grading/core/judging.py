"""Judging an answer against a whole rubric. Nothing here touches the database."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from grading.core.judges import Finding, Judge
from grading.core.model_client import AccountError, ModelError, Usage
from grading.core.reward import Tally, tally
from tasks_app.content import Criterion


@dataclass(frozen=True)
class Judgement:
    judge: str
    prompt_version: str
    rubric: Sequence[Criterion]
    # By wording. A criterion on which the judge failed has no entry.
    findings: Mapping[str, Finding]
    error: ModelError | None = None

    @property
    def tally(self) -> Tally | None:
        """None unless every criterion has a verdict: a missing one is not a "no"."""
        if not self.rubric or any(item.wording not in self.findings for item in self.rubric):
            return None
        return tally((item.points, self.findings[item.wording].met) for item in self.rubric)

    @property
    def reward(self) -> float | None:
        return None if (total := self.tally) is None else total.reward

    @property
    def usage(self) -> Usage:
        return sum((finding.usage for finding in self.findings.values()), Usage())


async def judge_answer(
    judge: Judge,
    question: str,
    answer: str,
    rubric: Sequence[Criterion],
    known: Mapping[str, Finding] | None = None,
) -> Judgement:
    """Judge every criterion at once, apart from those whose wording is in `known`."""
    wordings = dict.fromkeys(criterion.wording for criterion in rubric)
    findings = {wording: known[wording] for wording in wordings if known and wording in known}
    errors: list[ModelError] = []

    async def judge_one(wording: str) -> None:
        try:
            findings[wording] = await judge.judge(question, answer, wording)
        except ModelError as error:
            # The others carry on: their verdicts are paid for, and a regrade reuses them.
            errors.append(error)

    async with asyncio.TaskGroup() as group:
        for wording in [wording for wording in wordings if wording not in findings]:
            group.create_task(judge_one(wording))
    worst = max(errors, key=lambda error: isinstance(error, AccountError), default=None)
    return Judgement(judge.name, judge.prompt_version, rubric, findings, worst)
