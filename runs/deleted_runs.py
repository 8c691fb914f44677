"""Deleting a run, and restoring it. It only leaves the lists: all its rows stay."""

from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from adr_site.errors import ConflictError, NotFoundError, option
from adr_site.text import storable
from runs.models import Run
from runs.naming import clean_run_name, lock_run
from runs.regrade.job import unfinished_jobs
from runs.regrade.lease import held_until


def deleted_runs() -> QuerySet[Run]:
    """The one deleted last comes first."""
    deleted = Run.with_deleted.filter(deleted_at__isnull=False, staging=None)
    return deleted.order_by("-deleted_at", "-pk")


def get_deleted_run(name: str) -> Run:
    run = deleted_runs().filter(name=storable(name).strip()).first()
    if run is None:
        recent = ", ".join(deleted_runs().values_list("name", flat=True)[:5])
        hint = f"The latest are: {recent}." if recent else "There are none."
        raise NotFoundError(f"No deleted run is named {name!r}. {hint}")
    return run


@transaction.atomic
def delete_run(run: Run) -> None:
    """Sessions that are open finish into it. An agent that names it next begins a new run."""
    run = lock_run(run)
    row = Run.objects.filter(pk=run.pk)
    # A command that plays or regrades the run has no job, only a lease.
    is_played = row.filter(control__held_until__gte=Now()).exists()
    if is_played or held_until(run) or unfinished_jobs(run).exists():
        raise ConflictError(
            f"A job or a command is working on the run {run.name!r}. Wait for it, or cancel it."
        )
    row.update(deleted_at=timezone.now())


def restore_run(run: Run, name: str = "") -> Run:
    """Under its own name, unless it is given another."""
    name = clean_run_name(name) if name.strip() else run.name
    try:
        with transaction.atomic():
            restored = deleted_runs().filter(pk=run.pk).update(deleted_at=None, name=name)
    except IntegrityError:
        raise ConflictError(
            f"Another run is named {name!r}. Give this one a new name with {option('name')}."
        ) from None
    if not restored:
        raise ConflictError(f"The run {run.name!r} is not deleted.")
    return Run.with_deleted.get(pk=run.pk)
