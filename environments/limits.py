"""What one agent may ask of the server. Nothing that goes over a limit is stored."""

import json

from django.conf import settings

from adr_site.db.access import one_at_a_time
from adr_site.db.prepared import COUNT, Select
from adr_site.errors import AppError
from environments.base import TERMINAL_TOOL, Call
from environments.callers import Caller
from environments.models import Session
from environments.outcomes import BAD_INPUT, Outcome, refusal
from grading.core.reasoning import split_reasoning
from runs.models import Episode, EpisodeStatus, Step, StepKind

# An agent that has used up its calls may still answer, and may get that wrong a few times.
_TRIES_TO_ANSWER = 10
# With more room left than this, no lock is needed: fewer sessions can be opened at one instant.
_NEAR_THE_LIMIT = 200

_OPEN_SESSIONS = Select(lambda token: Session.objects.filter(open_for=token).values_list(COUNT))
_CALLS = Select(
    lambda episode: (
        Step.objects.filter(episode=episode, kind__in=(StepKind.CALL, StepKind.ANSWER))
        .order_by()
        .values_list(COUNT)
    )
)


class TooManySessionsError(AppError):
    status = 429
    code = "too_many_sessions"


def check_room_for_session(caller: Caller) -> None:
    """Call this in the transaction that stores the session."""
    limit = settings.ADR_MAX_OPEN_SESSIONS
    if _OPEN_SESSIONS.one(caller.token_number)[0] < limit - _NEAR_THE_LIMIT:
        return
    # The lock lasts until that transaction ends.
    with one_at_a_time(f"sessions of token {caller.token_number}"):
        if _OPEN_SESSIONS.one(caller.token_number)[0] >= limit:
            who = "This token has" if caller.token else "Agents with no token have"
            raise TooManySessionsError(
                f"{who} {limit:,} episodes under way, which is the limit "
                "(ADR_MAX_OPEN_SESSIONS). Finish or delete one first."
            )


def over_a_limit(episode: Episode, call: Call) -> Outcome | None:
    """The refusal of a call, if it gets one. The episode is locked, and stays open."""
    if episode.status != EpisodeStatus.OPEN:
        return None
    is_answer = call.name == TERMINAL_TOOL
    length, most = _length_of(call), settings.ADR_MAX_ANSWER_LENGTH
    if length > most:
        return refusal(
            BAD_INPUT,
            f"The {'answer' if is_answer else 'input'} has {length:,} characters, and the limit is "
            f"{most:,} (ADR_MAX_ANSWER_LENGTH).",
        )
    limit = settings.ADR_MAX_STEPS
    if _CALLS.one(episode.pk)[0] < limit + (_TRIES_TO_ANSWER if is_answer else 0):
        return None
    if call.id and episode.steps.filter(call_id=call.id).exists():
        return None
    return refusal(
        BAD_INPUT,
        f"This episode has made {limit:,} calls, which is the limit (ADR_MAX_STEPS)."
        + ("" if is_answer else " Give your answer now."),
    )


def _length_of(call: Call) -> int:
    answer = call.input.get("answer")
    if isinstance(answer, str) and len(call.input) == 1:
        most = settings.ADR_MAX_ANSWER_LENGTH
        # Inline reasoning may be as long again.
        is_near = most < len(answer) <= 2 * most
        return max(map(len, split_reasoning(answer))) if is_near else len(answer)
    return len(json.dumps(call.input, ensure_ascii=False))
