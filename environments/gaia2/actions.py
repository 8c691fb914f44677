"""A harness's calls as the engine's actions, and telling a retry from a second call."""

from datetime import timedelta

from django.db.models import F, QuerySet
from pydantic import Field

from adr_site.errors import InputError
from are_gaia2 import records
from environments.base import TERMINAL_TOOL, AnswerInput, Call, Input, Json
from environments.calls import REUSED_ID
from environments.gaia2.models import LogEntry
from environments.models import Session
from grading.core.reasoning import split_reasoning
from runs.models import MAX_NAME_LENGTH, EpisodeStatus, Step, StepKind, StepState

# Left out of the tool list: a model that could call it would set its own clock.
REPORT_USAGE = "report_usage"
# The one field of a call whose arguments the model did not write as a JSON object.
UNPARSED = "unparsed_arguments"
# The stock client waits half a second. A like call that comes sooner is a second one.
_SOONEST_RETRY = timedelta(seconds=0.4)
# A call that keeps coming is a model in a loop, whose episode has to move on.
_MOST_RETRIES = 3


class UsageInput(Input):
    prompt_tokens: int = Field(ge=0, le=10**9)
    completion_tokens: int = Field(ge=0, le=10**9)
    calls: int | None = Field(None, ge=0, le=10**6)


def action_of(name: str, given: Json) -> records.Action:
    """Raises InputError only for the harness's two tools. A model's mistakes cost it time."""
    if name == REPORT_USAGE:
        return records.Usage(**UsageInput.read(given).model_dump())
    if name == TERMINAL_TOOL:
        return records.Finish(message=AnswerInput.read(given).answer)
    is_unparsed = list(given) == [UNPARSED] and isinstance(given[UNPARSED], str)
    return records.Call(tool=name, arguments=given[UNPARSED] if is_unparsed else given)


def reasoning_in(action: records.Action) -> str:
    """What the engine will leave out of a message to the user."""
    message: object = None
    if isinstance(action, records.Finish):
        message = action.message
    elif isinstance(action, records.Call) and action.tool == records.SEND_MESSAGE:
        message = action.arguments.get("content") if isinstance(action.arguments, dict) else None
    return split_reasoning(message).reasoning if isinstance(message, str) else ""


def first_try(session: Session, call: Call) -> Step | None:
    """The step that this call repeats, if any. Applied twice, a write fails its episode."""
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
