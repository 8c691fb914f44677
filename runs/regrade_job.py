from dataclasses import asdict
from typing import Any

from django.conf import settings
from django.db.models import QuerySet

from adr_site.accounts.models import User
from adr_site.accounts.roles import Area
from adr_site.database import one_at_a_time
from adr_site.errors import ConflictError
from adr_site.jobs.kinds import JobKind, row_subject
from adr_site.jobs.models import Job
from adr_site.jobs.queue import start_job
from adr_site.progress import Progress
from runs.models import Run
from runs.regrade.plan import plan_regrade
from runs.regrade.running import regrade


def unfinished_jobs(run: Run) -> QuerySet[Job]:
    return Job.objects.filter(finished_at=None, parameters__run_id=run.pk)


def start_regrade(run: Run, by: User, judge: str = "", *, keep_other_judges: bool = False) -> Job:
    with one_at_a_time("start regrade"):
        if unfinished_jobs(run).filter(kind=REGRADE.name).exists():
            raise ConflictError("This run is being regraded already.")
        judge = judge or settings.ADR_JUDGE_MODEL
        return start_job(REGRADE, by, {"run_id": run.pk, "judge": judge, "keep": keep_other_judges})


def _run(job: Job, progress: Progress) -> dict[str, Any]:
    given = job.parameters
    run = Run.objects.get(pk=given["run_id"])
    plan = plan_regrade(run, given["judge"], keep_other_judges=given["keep"])
    return asdict(regrade(plan, progress)) | {"calls": plan.calls, "skipped": plan.skipped}


REGRADE = JobKind(
    name="regrade",
    title="Regrade a run",
    area=Area.RUNS,
    run=_run,
    result_template="runs/regraded.html",
    subject=row_subject("runs.Run", "run_id"),
    unit="episodes",
    is_resumable=True,
)
