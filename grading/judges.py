"""Judges as the server's settings make them, and what one is given of a pasted answer."""

from collections.abc import Callable

from django.conf import settings

from adr_site import config
from adr_site.errors import InputError
from adr_site.retries import Patience
from grading.core.judges import Judge, make_judge
from grading.core.model_client import Endpoint, Limit, ModelClient, Usage
from grading.core.reasoning import split_reasoning
from grading.limit import shared_limit

_ACCOUNT_HEADERS = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


def server_endpoint(api_key: str | None = None) -> Endpoint:
    """OPENAI_BASE_URL, with the server's key unless another is given."""
    api_key = settings.OPENAI_API_KEY if api_key is None else api_key
    # These name the server's account, and go with its key alone.
    account = _ACCOUNT_HEADERS if api_key and api_key == settings.OPENAI_API_KEY else {}
    return Endpoint(
        settings.OPENAI_BASE_URL,
        api_key,
        settings.ADR_MODEL_TIMEOUT_SECONDS,
        headers={header: value for header in account if (value := config.text(account[header]))},
        url_name="OPENAI_BASE_URL",
        key_name="OpenAI key",
    )


def server_judge(
    name: str = "",
    patience: Patience | None = None,
    *,
    api_key: str | None = None,
    limit: Limit = shared_limit,
    on_usage: Callable[[Usage], None] = lambda usage: None,
) -> Judge:
    """The named judge, or else the configured one."""
    client = ModelClient(server_endpoint(api_key), patience or Patience(), limit, on_usage)
    return make_judge(name or settings.ADR_JUDGE_MODEL, client)


def answer_to_judge(text: str) -> str:
    """Without inline reasoning, and held to the same limit as an agent's."""
    answer, most = split_reasoning(text).answer, settings.ADR_MAX_ANSWER_LENGTH
    if len(answer) > most:
        raise InputError(
            f"the answer has {len(answer):,} characters, and the limit is {most:,} "
            "(ADR_MAX_ANSWER_LENGTH)."
        )
    return answer
