"""Storing judgements, and reusing what earlier ones found."""

from collections.abc import Mapping

from django.db import transaction

from adr_site.db.access import in_db
from adr_site.db.prepared import insert, insert_many
from grading.core.judges import Judge, judge_answer
from grading.core.verdicts import Finding, Judgement
from grading.models import Answer, Grade, Verdict
from tasks_app.models import Version


async def grade_answer(answer: Answer, version: Version, judge: Judge) -> tuple[Grade, Judgement]:
    judgement = await judge_the_rest(answer, version, judge)
    return await in_db(store_grade, answer, version, judgement), judgement


async def judge_the_rest(answer: Answer, version: Version, judge: Judge) -> Judgement:
    """Pays only for the verdicts that this answer does not have yet."""
    found = await in_db(findings_by_answer, {answer.pk: version}, judge.name, judge.prompt_version)
    known = found[answer.pk]
    return await judge_answer(judge, version.question, answer.text, version.rubric, known)


def findings_by_answer(
    version_of_answer: Mapping[int, Version], judge: str, prompt_version: str
) -> dict[int, dict[str, Finding]]:
    """Each answer's verdicts on its version's question, by this judge and prompt, by wording."""
    grades = Grade.objects.filter(
        answer__in=version_of_answer, judge=judge, prompt_version=prompt_version
    )
    answer_of_grade = {
        grade: answer
        for grade, answer, question in grades.values_list("pk", "answer", "version__question")
        if question == version_of_answer[answer].question
    }
    findings: dict[int, dict[str, Finding]] = {answer: {} for answer in version_of_answer}
    verdicts = Verdict.objects.filter(grade__in=answer_of_grade)
    for grade, wording, met, reasoning, quote in verdicts.values_list(
        "grade", "wording", "met", "reasoning", "quote"
    ):
        findings[answer_of_grade[grade]][wording] = Finding(met, reasoning, quote)
    return findings


@transaction.atomic(savepoint=False)
def store_grade(answer: Answer, version: Version, judgement: Judgement) -> Grade:
    grade = Grade(
        answer=answer,
        version=version,
        judge=judgement.judge,
        prompt_version=judgement.prompt_version,
        reward=judgement.reward,
        error=str(judgement.error or ""),
    )
    insert(grade)
    verdicts = []
    # Criteria that share a wording share a call, whose tokens are counted once.
    unspent = {wording: vars(finding.usage) for wording, finding in judgement.findings.items()}
    for criterion in judgement.rubric:
        if finding := judgement.findings.get(criterion.wording):
            verdict = Verdict(
                grade_id=grade.pk,
                criterion_id=criterion.id,
                wording=criterion.wording,
                points=criterion.points,
                met=finding.met,
                reasoning=finding.reasoning,
                quote=finding.quote,
                **unspent.pop(criterion.wording, {}),
            )
            verdicts.append(verdict)
    insert_many(verdicts)
    return grade
