"""A job's report may quote any row of a file, so it loses what was redacted from any task."""

from collections.abc import Callable, Iterable
from typing import Any

from django.db.models import QuerySet

from adr_site.accounts.models import User
from adr_site.db.redaction_key import redaction_key
from adr_site.jobs.models import UNFINISHED, Job
from adr_site.jobs.queue import jobs_for
from tasks_app.models import Redaction
from tasks_app.redaction.memory import as_traces
from tasks_app.redaction.places import Reader, as_texts, rewrite_fields
from tasks_app.redaction.scrubbing import Removal, Scrubber, Trace

_FIELDS = as_texts("parameters", "result", "error")


def scrub_jobs(traces: Iterable[Trace], parts: Iterable[Trace]) -> None:
    """One that has not ended needs its parameters, and is scrubbed when it ends."""
    rewrite_fields(_ended(Job.objects.all()), _FIELDS, _scrubber(traces, parts))


def scrub_ended_job(job: Job, **_: Any) -> None:
    redactions = Redaction.objects.values_list("traces", "parts")
    traces = [trace for stored, _ in redactions for trace in as_traces(stored)]
    if traces:
        parts = [part for _, stored in redactions for part in as_traces(stored)]
        rewrite_fields(Job.objects.filter(pk=job.pk), _FIELDS, _scrubber(traces, parts))


def texts_of_jobs(viewer: User | None) -> list[str]:
    reader = Reader()
    rewrite_fields(_ended(jobs_for(viewer) if viewer else Job.objects.all()), _FIELDS, reader)
    return list(reader.texts)


def _ended(jobs: QuerySet[Job]) -> QuerySet[Job]:
    return jobs.exclude(state__in=UNFINISHED)


def _scrubber(traces: Iterable[Trace], parts: Iterable[Trace]) -> Callable[[str], str]:
    """A quote that was cut short holds only the start of a passage, so there the parts go too."""
    whole, in_parts = (Scrubber([Removal(list(x))], redaction_key()) for x in (traces, parts))
    return lambda text: in_parts(whole(text)) if "…" in text else whole(text)
