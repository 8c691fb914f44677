"""Deep Research reports that a slim export keeps in files of their own."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pipeline.exports.chatgpt.archive import Archive, Member
from pipeline.exports.chatgpt.fields import Record, moment, record, records, string
from pipeline.exports.chatgpt.layout import beside, read_json
from pipeline.exports.chatgpt.messages import Message
from pipeline.exports.chatgpt.results import Skip
from pipeline.exports.chatgpt.widgets import finished_report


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
