"""Telling which of a file's episodes are those that a run has, though the file has changed."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from uuid import UUID

from adr_site.db.bulk import in_chunks
from adr_site.text import digest
from runs.imports.storing import as_uuid
from runs.models import Episode, Step

_EPISODES_AT_ONCE = 100


@dataclass(frozen=True)
class Outline:
    """Enough of an episode to know it by. Its texts are digests."""

    pk: int
    uid: UUID
    source_id: str
    fingerprint: str | None
    has_task: bool
    task: str
    answer: str
    steps: str
    # When it ended, and at which step of training.
    when: Hashable


Pair = tuple[Outline, Outline]
Key = Callable[[Outline], Hashable]


def outlines(ids: Iterable[int]) -> Iterator[Outline]:
    for chunk in in_chunks(sorted(ids), _EPISODES_AT_ONCE):
        steps = _digests_of_steps(chunk)
        rows = Episode.objects.filter(pk__in=chunk).order_by("pk")
        for row in rows.values(
            *("pk", "uid", "source_id", "receipt__fingerprint", "answer__text", "task__key"),
            *("unmatched_task_id", "unmatched_question", "ended_at", "training_step"),
        ):
            yield Outline(
                pk=row["pk"],
                uid=row["uid"],
                source_id=row["source_id"],
                fingerprint=row["receipt__fingerprint"],
                has_task=row["task__key"] is not None,
                task=row["task__key"]
                or row["unmatched_task_id"]
                or digest(row["unmatched_question"]),
                answer=digest(ascii(row["answer__text"])),
                steps=steps[row["pk"]],
                when=(row["ended_at"], row["training_step"]),
            )


def pair_up(
    old: Iterable[Outline], new: Iterable[Outline], *, is_loose: bool, trusts_ids: bool
) -> list[Pair]:
    """The surest signs are tried first.

    `is_loose` lets a task and an answer be enough, and `trusts_ids` a task and any id.
    """
    # Of an old episode and of a new one. None fits nothing.
    signs: list[tuple[Key, Key]] = [
        (lambda one: one.fingerprint, lambda one: one.fingerprint),
        # A row of the run's own export.
        (lambda one: one.uid, _unique_id),
        (_unique_id, _unique_id),
        (_rollout, _rollout),
        (_named_answer, _named_answer),
    ]
    if is_loose:
        signs.append((_answer, _answer))
    if trusts_ids:
        signs.append((_named_task, _named_task))
    free_old, free_new = {one.pk: one for one in old}, {one.pk: one for one in new}
    pairs = []
    for of_old, of_new in signs:
        waiting: defaultdict[Hashable, deque[int]] = defaultdict(deque)
        for one in free_old.values():
            waiting[of_old(one)].append(one.pk)
        for one in list(free_new.values()):
            if (key := of_new(one)) is not None and waiting[key]:
                pairs.append((free_old.pop(waiting[key].popleft()), free_new.pop(one.pk)))
    return pairs


def _unique_id(one: Outline) -> Hashable:
    """Any other id may be a row number, which each shard of a run has."""
    return as_uuid(one.source_id)


def _rollout(one: Outline) -> Hashable:
    return one.source_id, one.task, one.answer, one.steps, one.when


def _named_answer(one: Outline) -> Hashable:
    return (one.source_id, one.task, one.answer) if one.source_id else None


def _named_task(one: Outline) -> Hashable:
    return (one.source_id, one.task) if one.source_id else None


def _answer(one: Outline) -> Hashable:
    return one.task, one.answer


def _digests_of_steps(ids: list[int]) -> dict[int, str]:
    found = dict.fromkeys(ids, "")
    steps = Step.objects.filter(episode__in=ids)
    for pk, given, *step in steps.values_list(
        "episode", "input", "kind", "name", "state", "excerpt", "body"
    ):
        found[pk] = digest(ascii([found[pk], sorted(given.items()), step]))
    return found
