"""Telling a retry from a second call. Applied twice, a write fails its episode."""

from datetime import timedelta

from django.db.models import F, QuerySet

from adr_site.errors import InputError
from environments.base import TERMINAL_TOOL, Call
from environments.calls import REUSED_ID
from environments.gaia2.actions import REPORT_USAGE
from environments.gaia2.models import LogEntry
from environments.models import Session
from runs.models import MAX_NAME_LENGTH, EpisodeStatus, Step, StepKind, StepState

# The stock client waits half a second. A like call that comes sooner is a second one.
_SOONEST_RETRY = timedelta(seconds=0.4)
# A call that keeps coming is a model in a loop, whose episode has to move on.
_MOST_RETRIES = 3


def first_try(session: Session, call: Call) -> Step | None:
    steps = session.episode.steps.filter(kind__in=(StepKind.CALL, StepKind.ANSWER)).order_by("pk")
    if call.id and (step := steps.filter(call_id=call.id).first()):
        if not _is_same(step, call):
            raise InputError(REUSED_ID)
        return step
    taken = steps.exclude(state=StepState.REFUSED)
    if call.name == TERMINAL_TOOL:
        return next(
            (one for one in taken.filter(kind=StepKind.ANSWER) if _is_same(one, call)), None
        )
    # The built-in agent, which has no request digest, loses no replies.
    if call.id or not session.request_digest:
        return None
    # A client whose stream broke before the id arrived repeats its call without one.
    for step in taken.filter(state=StepState.PENDING):
        if _is_same(step, call) and not _is_too_soon(step, call):
            return step
    last = taken.last()
    if last is None or last.state == StepState.PENDING or not _is_same(last, call):
        return None
    if session.episode.status != EpisodeStatus.OPEN:
        return last
    entries = LogEntry.objects.filter(episode=session.episode, step=last)
    if not _looks_like_a_retry(taken, last, entries):
        return None
    counted = entries.filter(retries__lt=_MOST_RETRIES).update(retries=F("retries") + 1)
    return last if counted else None


def _looks_like_a_retry(taken: QuerySet[Step], last: Step, entries: QuerySet[LogEntry]) -> bool:
    """For a call that is like the finished one before it, with not even a report between them."""
    report = taken.filter(name=REPORT_USAGE).last()
    calls = report.input.get("calls") if report and not last.metadata.get("estimated") else None
    if report and calls is not None:
        # A turn's calls follow its report, and there are as many as it says.
        made = taken.filter(pk__gt=report.pk).count()
        return bool(calls > 0 if last == report else made >= calls)
    # Agents do look and wait again, and a further read costs only time.
    return last == report or entries.filter(wrote=True).exists()


def _is_too_soon(first: Step, call: Call) -> bool:
    assert first.started_at is not None
    return call.arrived_at - first.started_at < _SOONEST_RETRY


def _is_same(step: Step, call: Call) -> bool:
    return (step.name, step.input) == (call.name[:MAX_NAME_LENGTH], call.input)
