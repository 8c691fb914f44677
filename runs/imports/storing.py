"""Writing many drafts in one short transaction."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any
from uuid import UUID

from django.db import connection, transaction

from adr_site.db.bulk import insert_rows
from grading.grades import NewGrade, write_grades
from grading.models import Answer, Correction, Grade
from runs.imports.drafts import Draft
from runs.imports.models import Receipt
from runs.imports.staging import touch
from runs.models import Details, Episode, Run, Step
from runs.transcripts.bodies import set_texts

_STEP_COLUMNS = (
    *("episode_id", "position", "kind", "call_id", "name", "input", "state", "error_code"),
    *("excerpt", "body_id", "length", "metadata", "started_at", "seconds"),
)


def as_uuid(text: str) -> UUID | None:
    with suppress(ValueError):
        return UUID(text)
    return None


@transaction.atomic
def store_drafts(staged: Run, drafts: Sequence[Draft]) -> None:
    touch(staged)
    episodes = [draft.episode for draft in drafts]
    _keep_free_ids(episodes)
    Answer.objects.bulk_create(episode.answer for episode in episodes if episode.answer)
    for draft in drafts:
        if draft.grade and draft.episode.answer:
            draft.grade.answer = draft.episode.answer
            draft.episode.grade = None if draft.grade.reward is None else draft.grade
    write_grades([_new_grade(draft.grade, draft) for draft in drafts if draft.grade])
    Episode.objects.bulk_create(episodes)
    Details.objects.bulk_create(draft.details for draft in drafts if draft.details)
    Correction.objects.bulk_create(item for draft in drafts for item in _corrections(draft))
    set_texts(pair for draft in drafts for pair in draft.steps)
    insert_rows(Step, _STEP_COLUMNS, (row for draft in drafts for row in _steps(draft)))
    receipts = ((draft.episode.pk, draft.fingerprint) for draft in drafts)
    insert_rows(Receipt, ("episode_id", "fingerprint"), receipts)


def _keep_free_ids(episodes: Sequence[Episode]) -> None:
    """An episode from another installation keeps its id, and so its address."""
    wanted = {uid: episode for episode in episodes if (uid := as_uuid(episode.source_id))}
    taken = set(Episode.objects.filter(uid__in=wanted).values_list("uid", flat=True))
    for uid in wanted.keys() - taken:
        wanted[uid].uid = uid


def _corrections(draft: Draft) -> Iterator[Correction]:
    for wording, given in {item.wording: given for item, given in draft.verdicts}.items():
        if given.corrected_met is not None or given.correction_note:
            yield Correction(
                answer=draft.episode.answer,
                wording=wording,
                met=given.corrected_met,
                note=given.correction_note,
            )


def _new_grade(grade: Grade, draft: Draft) -> NewGrade:
    findings = {item.wording: given for item, given in draft.verdicts}
    return grade, [item for item, _ in draft.verdicts], findings


def _steps(draft: Draft) -> Iterator[tuple[Any, ...]]:
    adapt = connection.ops.adapt_datetimefield_value
    for step, _ in draft.steps:
        yield (
            *(draft.episode.pk, step.position, step.kind, step.call_id, step.name),
            *(json.dumps(step.input), step.state, step.error_code, step.excerpt, step.body_id),
            *(step.length, json.dumps(step.metadata), adapt(step.started_at), step.seconds),
        )
