"""The request for a Deep Research run, which is spread over a dialogue."""

from collections.abc import Sequence
from itertools import pairwise

from pipeline.exports.chatgpt.fields import items
from pipeline.exports.chatgpt.markers import strip_markers
from pipeline.exports.chatgpt.messages import ATTACHMENT_NOTE, Turn
from pipeline.exports.chatgpt.web import used_web
from pipeline.exports.chatgpt.widgets import CONNECTOR

_CLARIFY = "research_kickoff_tool.clarify_with_text"
_HINTS = ("research", f"connector:{CONNECTOR}")
_LONGEST_QUESTIONS = 2500


def is_marked(turn: Turn) -> bool:
    """Whether the export says that this turn was in Deep Research mode."""
    metadata = turn.question.metadata
    return (
        any(hint in _HINTS for hint in items(metadata.get("system_hints")))
        or bool(metadata.get("deep_research_version"))
        or any(
            message.metadata.get("model_slug") == "research" or message.tool == _CLARIFY
            for message in turn.messages
            if not message.metadata.get("is_async_task_result_message")
        )
    )


def last_turn_of_request(turns: Sequence[Turn], earliest: int, end: int) -> int:
    """Where a run started, given only that its report came in turn `end`.

    What the user said while waiting for the report is no part of the request.
    """
    marked = (index for index in range(end, earliest - 1, -1) if is_marked(turns[index]))
    index = next(marked, end)
    while index < end and (turns[index].reply is None or _asks(turns[index])):
        index += 1
    return index


def first_turn_of_request(
    turns: Sequence[Turn], earliest: int, start: int, *, is_inferred: bool, has_widget: bool
) -> int:
    index = start
    while index > earliest and is_marked(turns[index - 1]) and not used_web(turns[index - 1]):
        index -= 1
    if index < start or index == earliest or not is_inferred or is_marked(turns[start]):
        return index
    # With no marks to go by: the widget answers a request in silence, the older form by asking.
    if not has_widget:
        return index - 1 if _asks(turns[index - 1]) else index
    while index > earliest and turns[index - 1].reply is None:
        index -= 1
    return index


def fold(turns: Sequence[Turn], *, leans_on_file: bool) -> str:
    """The user's words as one question, with what the model asked in between. "" if none."""
    if not any(turn.question.text for turn in turns):
        return ""
    parts = [turns[0].question.text]
    for earlier, turn in pairwise(turns):
        asked = earlier.reply if _asks(earlier) else None
        if asked and turn.question.text:
            parts += ["Clarifying questions:", strip_markers(asked.text)]
            parts += ["Answers:", turn.question.text]
        elif turn.question.text:
            parts += ["Clarification:", turn.question.text]
    if leans_on_file or any(turn.question.has_attachment for turn in turns):
        parts.append(ATTACHMENT_NOTE)
    return "\n\n".join(filter(None, parts))


def _asks(turn: Turn) -> bool:
    if any(message.tool == _CLARIFY for message in turn.messages):
        return True
    text = turn.reply.text if turn.reply else ""
    has_question = any(mark in text for mark in "?？؟")
    return has_question and len(text) < _LONGEST_QUESTIONS and not used_web(turn)
