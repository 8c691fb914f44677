"""Task files: every task with its status, or one release."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from adr_site.files import writing
from adr_site.files.writing import Record, check_extension, replacing
from tasks_app.models import Release, Task

EXTENSIONS = (".parquet", ".jsonl", ".ndjson", ".json", ".csv", ".tsv")

_COLUMNS = ("id", "task_type", "question", "rubric", "reference_answer", "sources", "asked_at")


def export_tasks(path: Path) -> int:
    extension = check_extension(path, EXTENSIONS)
    with replacing(path) as file:
        return _write(file, extension, _task_records(), ["status", "exclusion_reason"])


def write_release(release: Release, file: IO[bytes], extension: str = ".parquet") -> int:
    return _write(file, extension, _release_records(release), ["release", "cutoff"])


def task_record(task: Task) -> Record:
    version = task.settled
    version.task = task
    reason = {"exclusion_reason": task.exclusion_reason} if task.exclusion_reason else {}
    return version.as_record() | {"status": task.status} | reason


def _task_records() -> Iterator[Record]:
    tasks = Task.objects.shared().select_related("current", "accepted").order_by("pk")
    return map(task_record, tasks.iterator(500))


def _release_records(release: Release) -> Iterator[Record]:
    items = release.items.select_related("version__task").order_by("position")
    for item in items.iterator(500):
        cutoff = item.cutoff.isoformat() if item.cutoff else None
        yield item.version.as_record() | {"release": release.name, "cutoff": cutoff}


def _write(file: IO[bytes], extension: str, records: Iterable[Record], extra: list[str]) -> int:
    columns = [*_COLUMNS, *extra]
    match extension:
        case ".parquet":
            return writing.write_parquet(file, records, _schema(columns))
        case ".csv" | ".tsv":
            return writing.write_table(file, records, columns, "," if extension == ".csv" else "\t")
        case ".json":
            return writing.write_json(file, records)
    return writing.write_jsonl(file, records)


def _schema(columns: list[str]) -> Any:
    import pyarrow as pa

    text = pa.string()
    criterion = pa.struct({"id": text, "criterion": text, "points": pa.float64(), "support": text})
    nested = {"rubric": pa.list_(criterion), "sources": pa.list_(text)}
    return pa.schema({name: nested.get(name, text) for name in columns})
