from dataclasses import dataclass, field
from typing import Protocol

from grading.core.model_client import Usage


@dataclass(frozen=True)
class Finding:
    met: bool
    reasoning: str
    quote: str
    usage: Usage = field(default_factory=Usage)


class Judge(Protocol):
    name: str
    # Changes whenever the same model could give another verdict because of us.
    prompt_version: str

    async def judge(self, question: str, answer: str, wording: str) -> Finding:
        """Raise ModelError if there is no verdict.

        A judge is not told a criterion's points, so a verdict outlives any reweighting.
        """
        ...
