"""The Deep Research connector, which keeps its report in the state of a widget."""

from typing import Any

from pipeline.exports.chatgpt.fields import embedded_record, record, string
from pipeline.exports.chatgpt.messages import Message

CONNECTOR = "connector_openai_deep_research"


def connector_action(message: Message) -> str:
    """What a call asks of the connector, such as "start" or "steer". Empty for other messages."""
    if message.recipient != "api_tool.call_tool":
        return ""
    path = string(embedded_record(message.text).get("path"))
    return path.rpartition("/")[2] if CONNECTOR in path else ""


def report_in_widget(message: Message) -> Message | None:
    # The `venus_widget_state` beside this is an old snapshot, whose status means nothing.
    if state := record(message.metadata.get("chatgpt_sdk")).get("widget_state"):
        return finished_report(state)
    if message.tool == "api_tool.widget_state":
        return finished_report(message.text)
    return None


def finished_report(widget_state: Any) -> Message | None:
    state = embedded_record(widget_state)
    raw = record(state.get("report_message"))
    report = Message(string(raw.get("id")), raw)
    return report if state.get("status") == "completed" and report.text else None
