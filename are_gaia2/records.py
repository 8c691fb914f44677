"""What the pool takes and returns. Every record goes to JSON and back through pydantic.

An agent may see an `Opening`, a step's `observation` and a result's `reward`, `ending`, `turns`,
`seconds` and `estimated_turns`. Everything else can give the oracle away.
"""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

SEND_MESSAGE = "AgentUserInterface__send_message_to_user"
WAIT = "SystemApp__wait_for_notification"

# One entry of an episode's log. It is plain JSON: store it, and hand it back unchanged.
LogEntry = dict[str, Any]


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Usage(Record):
    """Begins a turn, and moves the clock by its tokens. Only a harness may send one.

    The turn covers the next `calls` calls. Without `calls`, it lasts until the next report or
    the end of a wait. A call outside any turn is a turn of its own, with estimated tokens.
    """

    kind: Literal["usage"] = "usage"
    prompt_tokens: int = Field(ge=0, le=10**9, strict=True)
    completion_tokens: int = Field(ge=0, le=10**9, strict=True)
    calls: int | None = Field(default=None, ge=0, strict=True)


class Call(Record):
    """A tool call. An unknown tool or bad arguments cost time and give a failed step.

    `arguments` may be the model's raw text. A message to the user ends the episode when it
    closes the scenario's last turn, or a turn that the judge rejects. Inline reasoning is left
    out of such a message.
    """

    kind: Literal["call"] = "call"
    tool: str
    arguments: dict[str, Any] | str = Field(default_factory=dict)


class Finish(Record):
    """Send the user a last message, if there is one, and judge the episode as it stands."""

    kind: Literal["finish"] = "finish"
    message: str | None = None


Action = Annotated[Usage | Call | Finish, Field(discriminator="kind")]


class ModelRequest(Record):
    """A chat completion that the LLM judge or an app agent needs."""

    role: Literal["judge", "app_agent"]
    messages: list[dict[str, str]]


class ModelReply(Record):
    """An app agent's tokens go on the clock. They are estimated when the counts are None."""

    text: str
    prompt_tokens: int | None = Field(default=None, ge=0)
    completion_tokens: int | None = Field(default=None, ge=0)


class Tool(Record):
    name: str
    description: str
    parameters: dict[str, Any]  # A JSON Schema.


class Opening(Record):
    """What an agent is told before its first turn."""

    instructions: str  # For the system message.
    prompt: str  # The user's first message.
    tools: list[Tool]
    duration: float


class OracleEvent(Record):
    """One action that the agent is expected to take. `id` is the scenario's own."""

    id: str
    turn: int  # The scenario's turn, from 1: each ends with a message to the user.
    tool: str
    arguments: dict[str, Any]
    wording: str  # Unique within its scenario.


Outcome = Literal[
    "matched", "missing", "wrong_arguments", "early", "late", "out_of_order", "not_reached"
]


class Verdict(Record):
    event_id: str
    wording: str
    outcome: Outcome
    reason: str
    action: int | None = None  # The log entry, from 0, of the call that was compared with it.
    at: float | None = None  # When that call was made. An app agent makes several in one entry.


class Moment(Record):
    """One item of the time line, in simulated seconds from the start.

    A turn, a wait and an app agent's thinking run from `at` to `until`. So does a window: the
    time in which the oracle event `event_id` had to happen. The deadline is the duration.
    """

    kind: Literal["turn", "call", "wait", "app_agent", "user", "event", "window", "deadline"]
    at: float
    until: float | None = None
    label: str
    action: int | None = None
    event_id: str | None = None


Ending = Literal["finished", "stopped", "out_of_time", "out_of_turns", "error"]


class Result(Record):
    """`reward` and `success` are None exactly when `error` says why there is no verdict."""

    reward: float | None
    success: bool | None
    ending: Ending
    error: str = ""
    rationale: str = ""  # ARE's own.
    answer: str = ""  # The last message to the user.
    verdicts: list[Verdict] = Field(default_factory=list)  # In the order of the oracle events.
    extra_writes: list[Moment] = Field(default_factory=list)  # Calls that no oracle event wants.
    timeline: list[Moment] = Field(default_factory=list)
    seconds: float
    turns: int
    estimated_turns: int


class Step(Record):
    """The answer to an action. After the end, any action gives the result and no entries.

    A usage report has no observation: what arrives meanwhile comes with the next call's.
    """

    observation: str
    failed: bool = False  # The tool refused the call.
    wrote: bool = False  # The call changed something, in the judge's eyes.
    seconds: float  # The simulated time since the start.
    estimated: bool = False  # This action's turn had no usage report.
    entries: list[LogEntry] = Field(default_factory=list)  # One, to append to the log.
    result: Result | None = None


class Checks(Record):
    """What playing a scenario without an agent shows, under the scripted judge."""

    oracle_passes: bool
    oracle_failure: str = ""
    nothing_fails: bool
    any_text_passes: bool  # Nothing but free text is asked for, and nonsense passes.
    missing_files: list[str] = Field(default_factory=list)


class Inspection(Record):
    id: str
    question: str
    capability: str  # Empty when the scenario names none.
    universe: str  # Likewise.
    duration: float
    turns: int
    oracle: list[OracleEvent]
    tools: list[Tool]
    checks: Checks
