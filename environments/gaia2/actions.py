"""The calls that a harness makes, as the engine's actions."""

from pydantic import Field

from are_gaia2 import records
from environments.base import TERMINAL_TOOL, Json
from environments.inputs import AnswerInput, Input
from grading.core.reasoning import split_reasoning

# Left out of the tool list: a model that could call it would set its own clock.
REPORT_USAGE = "report_usage"
# The one field of a call whose arguments the model did not write as a JSON object.
UNPARSED = "unparsed_arguments"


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
