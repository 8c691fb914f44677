"""Deep Research reports, which an export keeps in a widget's state or in files of their own."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pipeline.exports.chatgpt.archive import Archive, Member, beside, read_json
from pipeline.exports.chatgpt.fields import Record, embedded_record, moment, record, records, string
from pipeline.exports.chatgpt.messages import Message
from pipeline.exports.chatgpt.results import Skip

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


@dataclass(frozen=True)
class FiledReport:
    message: Message
    written_at: datetime | None
    # The message that started the run. The conversation may not have it.
    origin_id: str


class Library:
    """A report is read only when its conversation comes by, so one at a time is in memory."""

    def __init__(
        self, archive: Archive, members: Sequence[Member], files: Sequence[Member]
    ) -> None:
        self._archive = archive
        self._files = {member.name: member for member in members}
        self._entries: dict[str, list[Record]] = defaultdict(list)
        self._unreadable_catalogues = 0
        for member in beside(files, members, "library_files.json"):
            catalogue = read_json(member, archive)
            self._unreadable_catalogues += catalogue is None
            for entry in _entries(catalogue):
                if entry.get("library_artifact_type") == "deep_research_report":
                    self._entries[string(entry.get("origination_thread_id"))].append(entry)

    def take(self, conversation_id: str) -> list[FiledReport | Skip]:
        entries = self._entries.pop(conversation_id, []) if conversation_id else []
        return [self._read(entry) for entry in entries]

    def left_over(self) -> Iterator[Skip]:
        yield from [Skip.MISSING_REPORT] * self._unreadable_catalogues
        for entries in self._entries.values():
            yield from [Skip.ORPHAN_REPORT] * len(entries)

    def _read(self, entry: Record) -> FiledReport | Skip:
        member = self._files.get(f"{string(entry.get('file_id'))}.dat")
        document = record(member and read_json(member, self._archive))
        if not document:
            return Skip.MISSING_REPORT
        report = finished_report(document.get("widget_state"))
        if report is None:
            return Skip.UNFINISHED_RESEARCH
        written_at = report.created_at or moment(entry.get("created_at"))
        return FiledReport(report, written_at, string(entry.get("origination_message_id")))


def _entries(catalogue: Any) -> list[Record]:
    lists = catalogue.values() if isinstance(catalogue, dict) else [catalogue]
    return [entry for entries in lists for entry in records(entries)]
