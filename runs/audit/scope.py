"""Which episodes an audit or a sample is of."""

from dataclasses import dataclass

from django.db.models import QuerySet

from runs.models import Episode, Run
from tasks_app.content import SCENARIO


@dataclass(frozen=True)
class Scope:
    run: Run | None = None
    judge: str = ""

    def episodes(self) -> QuerySet[Episode]:
        """Those with a complete grade. A reward that is only claimed has no verdicts to audit."""
        episodes = Episode.objects.filter(grade__isnull=False, run__staging=None)
        # A scenario's verdicts are about actions, and no edit or correction can change them.
        episodes = episodes.exclude(task_type=SCENARIO)
        if self.run:
            episodes = episodes.filter(run=self.run)
        return episodes.filter(judge=self.judge) if self.judge else episodes


def runs_to_audit() -> QuerySet[Run]:
    """Not one that an import is still filling, and may yet give up."""
    return Run.objects.filter(staging=None).only("name").order_by("-pk")
