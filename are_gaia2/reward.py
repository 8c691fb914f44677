"""From ARE's verdict to a reward."""

from collections import Counter
from collections.abc import Iterable

from are_gaia2.records import SEND_MESSAGE

BEST_FAILURE = 0.8


def reward(mode: str, success: bool, calls: Iterable[str], wanted: Iterable[str]) -> float:
    """`calls` and `wanted` name the tools of the agent's and the oracle's writes."""
    if success:
        return 1.0
    return BEST_FAILURE * tool_overlap(calls, wanted) if mode == "dense" else 0.0


def tool_overlap(calls: Iterable[str], wanted: Iterable[str]) -> float:
    """Calls in common over calls in either, so that extra ones cost as much as missing ones.

    Messages to the user are left out: every episode has one, and giving up must earn nothing.
    """
    ours, theirs = (Counter(t for t in tools if t != SEND_MESSAGE) for tools in (calls, wanted))
    either = (ours | theirs).total()
    return (ours & theirs).total() / either if either else 0.0
