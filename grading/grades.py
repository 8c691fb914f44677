"""Storing grades, and reusing the verdicts of earlier ones."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol

from django.db import transaction

from adr_site.db.access import in_db
from adr_site.db.bulk import insert_rows
from adr_site.db.prepared import insert, insert_values
from grading.core.judges import Judge, judge_answer
from grading.core.verdicts import Finding, Judgement
from grading.models import Answer, Grade, Verdict
from tasks_app.content import Criterion
from tasks_app.models import Version


class Said(Protocol):
    """A verdict, from a judge or a file. `tokens` are those read, cached and written."""

    @property
    def met(self) -> bool: ...
    @property
    def reasoning(self) -> str: ...
    @property
    def quote(self) -> str: ...
    @property
    def tokens(self) -> tuple[int, ...]: ...


# A grade that is not stored yet, its rubric, and the verdicts by wording. Some may be missing.
NewGrade = tuple[Grade, Sequence[Criterion], Mapping[str, Said]]

_VERDICT_FIELDS = (
    *("grade_id", "criterion_id", "wording", "points", "met", "reasoning", "quote"),
    *("input_tokens", "cached_tokens", "output_tokens"),
)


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


def store_grade(answer: Answer, version: Version, judgement: Judgement) -> Grade:
    grade = Grade(
        answer=answer,
        version=version,
        judge=judgement.judge,
        prompt_version=judgement.prompt_version,
        reward=judgement.reward,
        error=str(judgement.error or ""),
    )
    write_grades([(grade, judgement.rubric, judgement.findings)])
    return grade


@transaction.atomic(savepoint=False)
def write_grades(new: Sequence[NewGrade]) -> None:
    """The one writer of grades and verdicts, whether a judge, ARE or a file gave them."""
    grades = [grade for grade, _, _ in new]
    # Lazy, as a row needs its grade's id.
    rows = (row for one in new for row in _verdict_rows(*one))
    if len(grades) == 1:  # As on the agents' path, where prepared statements are quickest.
        insert(grades[0])
        insert_values(Verdict, _VERDICT_FIELDS, list(rows))
    else:
        Grade.objects.bulk_create(grades)
        insert_rows(Verdict, _VERDICT_FIELDS, rows)


def _verdict_rows(
    grade: Grade, rubric: Sequence[Criterion], verdicts: Mapping[str, Said]
) -> Iterator[tuple[Any, ...]]:
    # Criteria that share a wording share a call, whose tokens are counted once.
    unspent = {wording: said.tokens for wording, said in verdicts.items()}
    for item in rubric:
        if said := verdicts.get(item.wording):
            rest = (said.met, said.reasoning, said.quote, *unspent.pop(item.wording, (0, 0, 0)))
            yield (grade.pk, item.id, item.wording, item.points, *rest)
