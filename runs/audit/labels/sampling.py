"""Drawing verdicts at random for people to label."""

import random
import secrets
from array import array

from adr_site.accounts.models import User
from adr_site.db.access import one_at_a_time
from adr_site.errors import ConflictError, InputError
from grading.models import Verdict
from runs.audit.labels.sets import SETS_LOCK
from runs.audit.models import Item, LabelSet
from runs.audit.scope import Scope
from runs.naming import clean_name

USUAL_SIZE = 100
LARGEST_SIZE = 2000
LARGEST_SEED = 2**31 - 1


def draw_sample(
    name: str, scope: Scope, size: int = USUAL_SIZE, seed: int | None = None, *, by: User | None
) -> LabelSet:
    """Every verdict of a latest grade is as likely as any other, whatever it says.

    The same seed draws the same verdicts from the same episodes.
    """
    name = clean_name(name, "a label set")
    seed = secrets.randbelow(1_000_000) if seed is None else seed
    grades = scope.episodes().values("grade")
    verdicts = Verdict.objects.filter(grade__in=grades).order_by("grade", "pk")
    population = array("q", verdicts.values_list("pk", flat=True).iterator(10_000))
    if not population:
        raise InputError("There are no verdicts to draw from. Grade some episodes first.")
    drawn = random.Random(seed).sample(population, min(size, len(population)))

    with one_at_a_time(SETS_LOCK):
        if LabelSet.objects.filter(name=name).exists():
            raise ConflictError(f"There is already a label set named {name!r}.")
        label_set = LabelSet.objects.create(
            name=name,
            seed=seed,
            population=len(population),
            run_name=scope.run.name if scope.run else "",
            judge=scope.judge,
            created_by=by,
        )
        found = Verdict.objects.select_related("grade__version").in_bulk(drawn)
        items = (_item(label_set, number, found[pk]) for number, pk in enumerate(drawn, 1))
        Item.objects.bulk_create(items, 500)
    return label_set


def _item(label_set: LabelSet, number: int, verdict: Verdict) -> Item:
    return Item(
        label_set=label_set,
        number=number,
        task_id=verdict.grade.version.task_id,
        question=verdict.grade.version.question,
        answer_id=verdict.grade.answer_id,
        wording=verdict.wording,
        criterion_id=verdict.criterion_id,
        is_penalty=verdict.points < 0,
    )
