"""Telling a file's format from its name and its contents."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from adr_site.errors import InputError, option, remedy
from adr_site.files.columns import ColumnFinder, is_blank, listed
from adr_site.files.json_files import json_texts, read_json
from adr_site.files.opening import ReadOptions, Row, reading_from
from adr_site.files.reading import READERS
from adr_site.text import storable_json
from runs.imports.limits import check_transcript
from runs.imports.readers import draco, fields, inspect_logs, verifiers
from runs.imports.readers.records import COLUMNS, read_record
from runs.imports.readers.transcript import Entry, entry_at

EXTENSIONS = (*READERS, ".eval")


def check_file_name(name: str) -> None:
    if Path(name).suffix.lower() not in EXTENSIONS:
        raise InputError(f"Cannot read {name}: its name must end in {', '.join(EXTENSIONS)}.")


def read_transcripts(
    path: Path, options: ReadOptions | None = None, score: str = ""
) -> Iterator[Entry]:
    """A bad row is an entry like any other. An InputError means that the file is unreadable.

    `score` names the one of an Inspect log's scores that is the reward.
    """
    check_file_name(path.name)
    try:
        with reading_from(path):
            yield from map(_within_limits, _Reader(path, options or ReadOptions(), score).entries())
    except RecursionError as error:
        raise InputError(f"{path.name} is nested too deeply to read.") from error


class _Reader:
    def __init__(self, path: Path, options: ReadOptions, score: str) -> None:
        self._path, self._options, self._score = path, options, score
        self._finder = ColumnFinder(COLUMNS, options.columns)
        self._legacy_model = _model_beside(path)
        if unknown := set(options.columns) - set(self._finder.used):
            raise InputError(
                f"No episode has a field {min(unknown)!r} for {option('column')} to set."
            )

    def entries(self) -> Iterator[Entry]:
        extension, note = self._path.suffix.lower(), self._options.note
        if extension == ".eval":
            yield from self._log(inspect_logs.read_eval_log(self._path, self._score, note))
        elif READERS[extension] is read_json:
            yield from self._json()
        else:
            yield from self._rows(READERS[extension](self._path, self._finder, self._options))
        self._report_on_columns()

    def _json(self) -> Iterator[Entry]:
        for line, text in json_texts(self._path, self._options, _parsed):
            yield from self._line(f"line {line}", text) if line else self._document(_parsed(text))

    def _document(self, document: Any) -> Iterator[Entry]:
        if inspect_logs.is_inspect_log(document):
            note = self._options.note
            yield from self._log(inspect_logs.read_json_log(document, self._score, note))
        elif isinstance(document, dict) and self._reader_of(document):
            yield from self._row("line 1", document)
        else:
            yield from self._rows(read_json(self._path, self._finder, self._options))

    def _line(self, place: str, line: str) -> Iterator[Entry]:
        try:
            # Files that were joined end to end have a byte-order mark at each start.
            values = fields.load_json(line.lstrip("\ufeff"))
            if not isinstance(values, dict | None):
                raise InputError("each row must be a JSON object.")
        except InputError as error:
            yield Entry(place, problem=str(error))
        else:
            yield from self._row(place, values or {})

    def _rows(self, rows: Iterator[Row]) -> Iterator[Entry]:
        for row in rows:
            yield from self._row(row.place, storable_json(row.values))

    def _row(self, place: str, row: dict[str, Any]) -> Iterator[Entry]:
        if all(map(is_blank, row.values())):
            return
        read = self._reader_of(row)
        if read and not self._options.columns:
            yield from read(place)
        else:
            yield entry_at(place, read_record, row, self._finder, self._options)

    def _reader_of(self, row: dict[str, Any]) -> Callable[[str], Iterable[Entry]] | None:
        """For a row in another tool's shape, what reads it at a given place."""
        if draco.is_judgement(row):
            raise InputError(
                f"{self._path.name} holds verdicts and no answers. "
                f"Import the reports, and give this file to {option('verdicts')}."
            )
        if verifiers.is_traced(row):
            return lambda place: verifiers.read_traced(place, row, self._options.note)
        if verifiers.is_legacy(row):
            return lambda place: [entry_at(place, verifiers.read_legacy, row, self._legacy_model)]
        if draco.is_replay(row):
            return lambda place: [entry_at(place, draco.read_replay, row)]
        return None

    def _log(self, entries: Iterator[Entry]) -> Iterator[Entry]:
        try:
            yield from entries
        except InputError as error:
            raise InputError(f"Cannot read {self._path.name}: {error}") from error

    def _report_on_columns(self) -> None:
        for name, header in self._options.columns.items():
            if header and self._finder.seen and not self._finder.used[name]:
                raise InputError(
                    f"{self._path.name} has no column {header!r}. "
                    f"Its columns are: {listed(self._finder.seen)}."
                )
        if unused := self._finder.unused():
            how = remedy(command="use --column NAME=HEADER", elsewhere="give it a field's name")
            self._options.note(f"Columns not read: {listed(unused)}. To read one, {how}.")


def _within_limits(entry: Entry) -> Entry:
    try:
        if entry.transcript:
            check_transcript(entry.transcript)
    except InputError as error:
        return Entry(entry.place, problem=str(error))
    return entry


def _parsed(source: str) -> Any:
    try:
        return fields.load_json(source)
    except InputError:
        return None


def _model_beside(path: Path) -> str:
    """Older versions of verifiers name the model only in a file next to the results."""
    with suppress(OSError, UnicodeError, InputError):
        metadata = fields.load_json(path.with_name("metadata.json").read_text("utf-8"))
        if isinstance(metadata, dict):
            return fields.name(metadata, "model")
    return ""
