"""Simulated time as a function of tokens and tool calls, and of nothing else."""

import math

from are_gaia2.settings import Settings

CHARACTERS_A_TOKEN = 4


def turn_seconds(
    settings: Settings, *, prompt_tokens: int = 0, completion_tokens: int = 0, calls: int = 0
) -> float:
    return settings.time_scale * (
        completion_tokens / settings.decode_rate_tps
        + prompt_tokens / settings.prefill_rate_tps
        + settings.tool_call_seconds * calls
    )


def estimate_tokens(text: str) -> int:
    """For turns that report no usage. It is the same for every model, like the rates."""
    return math.ceil(len(text) / CHARACTERS_A_TOKEN)
