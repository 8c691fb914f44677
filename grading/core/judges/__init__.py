"""Judges decide, one criterion at a time, whether an answer does what the criterion describes."""

from django.conf import settings

from adr_site.errors import InputError
from adr_site.retries import Patience
from grading.core.judges.base import Finding, Judge
from grading.core.judges.model import ModelJudge, model_prompt_version
from grading.core.judges.offline import OFFLINE, OfflineJudge
from grading.core.model_client import ModelClient
from grading.limit import shared_limit

__all__ = ["OFFLINE", "Finding", "Judge", "make_judge", "prompt_version_of", "server_judge"]


def make_judge(name: str, api_key: str, patience: Patience | None = None) -> Judge:
    """A missing key is an error. The offline judge is used only when it is named."""
    if name == OFFLINE:
        return OfflineJudge()
    if not api_key:
        raise InputError(
            f"The judge, {name}, needs a key: set OPENAI_API_KEY. "
            "ADR_JUDGE_MODEL=offline needs none, but only matches words."
        )
    return ModelJudge(name, ModelClient(api_key, patience or Patience(), shared_limit))


def prompt_version_of(name: str) -> str:
    return OfflineJudge.prompt_version if name == OFFLINE else model_prompt_version(name)


def server_judge(name: str = "", patience: Patience | None = None) -> Judge:
    """The configured judge, or the named one, on the server's key."""
    return make_judge(name or settings.ADR_JUDGE_MODEL, settings.OPENAI_API_KEY, patience)
