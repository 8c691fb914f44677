"""What the judges, and the people who checked them, have made of each criterion."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from uuid import UUID

from django.db.models import F

from adr_site.db.bulk import in_chunks
from grading.models import Correction
from runs.audit.counts import Place, verdict_counts
from runs.audit.scope import Scope
from tasks_app.models import Version


@dataclass(slots=True)
class CriterionRecord:
    """One wording of a criterion, over every version that has it. Rewording starts a new record."""

    task_id: int
    task_key: str
    criterion_id: str
    wording: str
    # In the newest of those versions.
    points: float
    # The task's newest version words it otherwise, or has dropped it.
    has_changed: bool
    version_ids: list[int] = field(default_factory=list)
    episodes: int = 0
    # By the judge, before any correction.
    met: int = 0
    confirmed: int = 0
    overturned_in: list[UUID] = field(default_factory=list)

    @property
    def is_penalty(self) -> bool:
        return self.points < 0

    @property
    def overturned(self) -> int:
        return len(self.overturned_in)

    @property
    def checked(self) -> int:
        return self.confirmed + self.overturned


def criterion_records(scope: Scope) -> list[CriterionRecord]:
    counts = verdict_counts(scope)
    records: dict[tuple[int, str, str, bool], CriterionRecord] = {}
    record_at: dict[Place, CriterionRecord] = {}
    for version_id, found in _criteria(sorted({version_id for version_id, _ in counts})):
        place = (version_id, found.criterion_id)
        if place in counts:
            key = (found.task_id, found.criterion_id, found.wording, found.is_penalty)
            record = record_at[place] = records.setdefault(key, found)
            record.points = found.points
            record.version_ids.append(version_id)
            record.episodes += counts[place][0]
            record.met += counts[place][1]
    for place, episode, agrees in _corrections(scope):
        if checked := record_at.get(place):
            if agrees:
                checked.confirmed += 1
            else:
                checked.overturned_in.append(episode)
    return list(records.values())


def _criteria(version_ids: list[int]) -> Iterator[tuple[int, CriterionRecord]]:
    """A blank record for each criterion of these versions, oldest first."""
    for chunk in in_chunks(version_ids):
        versions = Version.objects.filter(pk__in=chunk)
        fields = ("pk", "task", "task__key", "criteria", "task__current__criteria")
        for pk, task_id, key, criteria, newest in versions.order_by("pk").values_list(*fields):
            standing = {(item["id"], item["criterion"], item["points"] < 0) for item in newest}
            for item in criteria:
                id_, wording, points = item["id"], item["criterion"], item["points"]
                has_changed = (id_, wording, points < 0) not in standing
                yield pk, CriterionRecord(task_id, key, id_, wording, points, has_changed)


def _corrections(scope: Scope) -> Iterator[tuple[Place, UUID, bool]]:
    """Each verdict that a person has checked, newest first, and whether they agreed with it."""
    episodes = scope.episodes().filter(
        answer__in=Correction.objects.values("answer"),
        answer__corrections__wording=F("grade__verdicts__wording"),
    )
    rows = episodes.order_by("-answer__corrections__pk").values_list(
        "uid",
        "grade__version",
        "grade__verdicts__criterion_id",
        "grade__verdicts__met",
        "answer__corrections__met",
    )
    seen = set()
    for uid, version_id, criterion_id, judged, corrected in rows:
        if (uid, criterion_id) not in seen and corrected is not None:
            yield (version_id, criterion_id), uid, corrected == judged
        seen.add((uid, criterion_id))
