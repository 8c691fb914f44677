"""Bringing a stored episode up to date with a later file's row that has the same answer.

The episode keeps its address and its answer, and so its grades, corrections, notes and labels.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property

from django.db.models import Prefetch

from adr_site.db.bulk import in_chunks
from adr_site.db.prepared import Update, save
from grading.corrections import corrected_reward
from grading.models import Correction, Grade, Verdict
from runs.imports.models import Receipt
from runs.imports.pairing import Pair
from runs.models import Details, Episode, EpisodeStatus, Step

# What a file says of an episode, apart from its steps, its verdicts and its times.
_STATED = (
    *("task_id", "is_cancelled", "paid_reward", "claimed_reward", "training_step"),
    *("input_tokens", "output_tokens", "archive", "cutoff"),
)
# What follows from a grade that stays.
_OF_GRADE = ("grade_id", "judge", "reward", "corrected_reward", "status", "error", "version_id")
_OWN = ("id", "uid", "run_id", "answer_id")

_MOVE_STEPS = Update(lambda episode: Step.objects.filter(episode=episode))
_MOVE_GRADES = Update(lambda answer: Grade.objects.filter(answer=answer))
_SET_FINGERPRINT = Update(lambda episode: Receipt.objects.filter(episode=episode))


class Revision:
    def __init__(self, pair: Pair, old: Episode, new: Episode) -> None:
        self.pair, self.old, self.new = pair, old, new

    @property
    def changes_anything(self) -> bool:
        old, new = self.old, self.new
        return (
            self.pair[0].steps != self.pair[1].steps
            or any(getattr(old, name) != getattr(new, name) for name in _STATED)
            or _has_failed(old) != _has_failed(new)
            or self._brings_a_grade
            or bool(self._corrections)
        )

    @cached_property
    def keeps_grade(self) -> bool:
        """A grade made here is not thrown over by verdicts that it had already followed."""
        is_overruled = self._brings_a_grade and self.new.grade_id is not None
        is_void = _has_failed(self.new) or self.old.task_id != self.new.task_id
        return self.old.grade_id is not None and not is_overruled and not is_void

    def apply(self) -> None:
        """`new` is left with what is no longer wanted, and is deleted with its staging run."""
        old, new = self.old, self.new
        Correction.objects.bulk_create(self._corrections)
        if new.answer_id and (self._brings_a_grade or not self.keeps_grade):
            _MOVE_GRADES.run(new.answer_id, answer_id=old.answer_id)
        kept = _OWN + (_OF_GRADE if self.keeps_grade else ())
        for field in Episode._meta.concrete_fields:
            if field.attname not in kept:
                setattr(old, field.attname, getattr(new, field.attname))
        new.grade = None
        save(new, "grade_id")
        if old.answer and old.grade and (self._corrections or old.answer.corrections.all()):
            old.corrected_reward = corrected_reward(old.grade)
        save(old)
        _SET_FINGERPRINT.run(old.pk, fingerprint=self.pair[1].fingerprint)
        if self.pair[0].steps != self.pair[1].steps:
            ousted = list(old.steps.values_list("pk", flat=True))
            _MOVE_STEPS.run(new.pk, episode_id=old.pk)
            for chunk in in_chunks(ousted):
                Step.objects.filter(pk__in=chunk).update(episode=new)
        if hasattr(new, "details"):
            Details.objects.update_or_create(episode=old, defaults={"record": new.details.record})

    @cached_property
    def _brings_a_grade(self) -> bool:
        if not (self.old.answer and self.new.answer and self.new.answer.grades.all()):
            return False
        [given] = self.new.answer.grades.all()
        grades = self.old.answer.grades.all()
        known = [grade for grade in grades if grade.judge == given.judge][-1:]
        known += [grade for grade in grades if grade.pk == self.old.grade_id]
        return _findings(given) not in map(_findings, known)

    @cached_property
    def _corrections(self) -> list[Correction]:
        """The file's, to be laid over the stored ones. What a person decided here stands."""
        if not (self.old.answer and self.new.answer):
            return []
        stored, added = list(self.old.answer.corrections.all()), []
        for given in self.new.answer.corrections.all():
            earlier = [item for item in stored if item.wording == given.wording]
            last = earlier[-1] if earlier else Correction()
            # A file's corrections have no author.
            is_decided = any(item.created_by_id and item.met is not None for item in earlier)
            met = last.met if is_decided or given.met is None else given.met
            if given.note in last.note:
                note = last.note
            else:
                is_written_here = any(item.created_by_id and item.note for item in earlier)
                note = f"{last.note} / {given.note}" if is_written_here else given.note
            if (met, note) != (last.met, last.note):
                author = last.created_by_id if is_decided else None
                added.append(
                    Correction(
                        answer=self.old.answer,
                        wording=given.wording,
                        met=met,
                        note=note,
                        created_by_id=author,
                    )
                )
        return added


def revisions(pairs: Iterable[Pair], *, locking: bool = False) -> Iterator[Revision]:
    episodes = Episode.objects.select_related("answer", "details").defer("answer__text")
    episodes = episodes.prefetch_related(
        Prefetch("answer__grades", Grade.objects.order_by("pk")),
        Prefetch("answer__grades__verdicts", Verdict.objects.defer("quote")),
        "answer__corrections",
    )
    if locking:
        episodes = episodes.select_for_update(of=["self"])
    for chunk in in_chunks(pairs, 100):
        found = episodes.in_bulk([one.pk for pair in chunk for one in pair])
        yield from (Revision(pair, found[pair[0].pk], found[pair[1].pk]) for pair in chunk)


def _has_failed(episode: Episode) -> bool:
    return episode.status == EpisodeStatus.FAILED


def _findings(grade: Grade) -> object:
    said = {verdict.wording: (verdict.met, verdict.reasoning) for verdict in grade.verdicts.all()}
    return grade.judge, grade.reward, said
