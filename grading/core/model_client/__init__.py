"""Calls to an OpenAI-compatible endpoint, and what its replies and errors mean."""

from grading.core.model_client.client import Endpoint, Limit, ModelClient
from grading.core.model_client.errors import (
    AccountError,
    BadReplyError,
    ModelError,
    NotServedError,
    PolicyError,
    PromptCutError,
    RejectedError,
    TooLongError,
    is_too_long,
    not_served,
)
from grading.core.model_client.replies import json_reply_format, object_schema
from grading.core.model_client.tuning import Tuning, gpt_generation
from grading.core.model_client.usage import Usage

__all__ = [
    "AccountError",
    "BadReplyError",
    "Endpoint",
    "Limit",
    "ModelClient",
    "ModelError",
    "NotServedError",
    "PolicyError",
    "PromptCutError",
    "RejectedError",
    "TooLongError",
    "Tuning",
    "Usage",
    "gpt_generation",
    "is_too_long",
    "json_reply_format",
    "not_served",
    "object_schema",
]
