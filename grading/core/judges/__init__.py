"""Judges decide, one criterion at a time, whether an answer does what the criterion describes."""

from adr_site.errors import InputError
from grading.core.judges.base import Judge, judge_answer
from grading.core.judges.model import ModelJudge
from grading.core.judges.offline import OFFLINE, OfflineJudge
from grading.core.model_client import Endpoint, ModelClient

__all__ = ["OFFLINE", "Judge", "judge_answer"]

# Any other name is that of a language model.
NAMED_JUDGES: dict[str, type[Judge]] = {OFFLINE: OfflineJudge}


def judge_class(name: str) -> type[Judge]:
    """It says what the judge needs, without the key that making one may take."""
    return NAMED_JUDGES.get(name, ModelJudge)


def is_language_model(name: str) -> bool:
    """If so, it can also write a rubric or play an episode."""
    return name not in NAMED_JUDGES


def prompt_version_of(name: str) -> str:
    return judge_class(name).version_for(name)


def make_judge(name: str, client: ModelClient | None = None) -> Judge:
    """A missing key is an error: no other judge ever stands in for the one named."""
    client = client or ModelClient(Endpoint())
    if judge_class(name).needs_key and not client.endpoint.api_key:
        raise InputError(
            f"The judge, {name}, needs a key: set OPENAI_API_KEY. "
            f"ADR_JUDGE_MODEL={OFFLINE} needs none, but only matches words."
        )
    return judge_class(name)(name, client)
