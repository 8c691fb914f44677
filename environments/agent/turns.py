"""What passes between a model and an environment, whichever API and environment they are."""

from dataclasses import dataclass, field

from adr_site.errors import InputError
from adr_site.text import parse_json
from environments.base import Json
from grading.core.model_client import Usage


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    # As the model wrote them.
    arguments: str

    @property
    def input(self) -> Json | None:
        """None unless the arguments are a JSON object."""
        try:
            value = parse_json((self.arguments.strip() or "{}").encode())
        except InputError:
            return None
        return value if isinstance(value, dict) else None


@dataclass(frozen=True)
class Turn:
    """One reply of the model."""

    # Without any reasoning that the server left in it.
    text: str
    reasoning: str
    calls: list[ToolCall]
    # The limit or filter that ended it early.
    cut_short_by: str
    # The reply as the next request must repeat it.
    items: list[Json]
    # Of this reply alone, and all zero if the endpoint does not count tokens.
    usage: Usage = field(default_factory=Usage)
