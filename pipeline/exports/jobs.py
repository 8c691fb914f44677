"""Reading an upload in the background."""

from dataclasses import asdict
from typing import Any

from django.db import transaction

from adr_site.accounts.roles import Area
from adr_site.errors import ForbiddenError, InputError, NotFoundError
from adr_site.files.options import reading_options
from adr_site.jobs.kinds import JobKind
from adr_site.jobs.models import Job
from adr_site.jobs.queue import start_job
from adr_site.progress import Progress
from pipeline.exports.models import Upload, UploadKind
from pipeline.exports.preparing import Summary, prepare_candidates
from pipeline.exports.screening import screenings_of
from pipeline.exports.uploads import delete_upload, require_complete
from tasks_app.importing import import_tasks


@transaction.atomic
def start_reading(upload: Upload, options: dict[str, Any]) -> Job:
    """`options` are those of a task file. Asking twice gives the same job."""
    held = Upload.objects.select_for_update().filter(pk=upload.pk).first()
    if held is None:
        raise NotFoundError("This upload has just been deleted.")
    if held.job:
        return held.job
    require_complete(held)
    if held.kind == UploadKind.EXPORT:
        held.job = start_job(READ_EXPORT, held.owner, {"file": held.paths[0].name})
    elif options["include"] and not held.owner.can_use(Area.ADMIN):
        raise ForbiddenError("Only an admin may include a file's tasks without review.")
    else:
        held.job = start_job(READ_TASK_FILE, held.owner, {"file": held.paths[0].name, **options})
    held.save(update_fields=["job"])
    return held.job


def _read_export(job: Job, progress: Progress) -> dict[str, Any]:
    upload = Upload.objects.get(job=job)
    source = upload.paths[0] if len(upload.files) == 1 else upload.folder
    try:
        return asdict(prepare_candidates(source, screener=job.owner, progress=progress))
    except InputError as error:
        raise InputError(str(error).replace(upload.folder.name, "The upload")) from error


def _export_context(job: Job) -> dict[str, Any]:
    summary = Summary(**(job.result or {}))
    waiting = screenings_of(job.owner).filter(pk=summary.import_id or 0).first()
    return {"summary": summary, "screening": waiting}


def _read_task_file(job: Job, progress: Progress) -> dict[str, Any]:
    [path] = Upload.objects.get(job=job).paths
    notes: list[str] = []
    outcomes = import_tasks(
        path,
        include=job.parameters["include"],
        by=job.owner,
        progress=progress,
        options=reading_options(job.parameters, notes.append),
        task_type=job.parameters["task_type"],
        id_prefix=job.parameters["id_prefix"],
    )
    return {"tasks": outcomes.total(), "outcomes": dict(outcomes), "notes": [*dict.fromkeys(notes)]}


def _delete_upload(job: Job) -> None:
    for upload in Upload.objects.filter(job=job):
        delete_upload(upload)


READ_EXPORT = JobKind(
    name="prepare_candidates",
    title="Read a ChatGPT export",
    area=Area.TASKS,
    run=_read_export,
    result_template="imports/export_result.html",
    result_context=_export_context,
    clean_up=_delete_upload,
    is_private=True,
)
READ_TASK_FILE = JobKind(
    name="import_tasks",
    title="Read a task file",
    area=Area.TASKS,
    run=_read_task_file,
    result_template="imports/task_file_result.html",
    clean_up=_delete_upload,
    unit="tasks",
)
