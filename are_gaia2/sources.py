"""Reading scenarios from files, folders, the Hugging Face data set and ARE's demos."""

import json
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from are_gaia2 import hub
from are_gaia2.errors import SourceError
from are_gaia2.scenarios import MARK, ScenarioFile, as_capability, describe
from are_gaia2.settings import CAPABILITIES

# ARE's other two demos start or contact MCP servers.
BUNDLED = (
    "scenario_tutorial",
    "scenario_apps_tutorial",
    "scenario_events_tutorial",
    "scenario_find_image_file",
    "scenario_validation_tutorial",
)
SUFFIXES = (".json", ".jsonl", ".parquet")
TEXT_COLUMNS = ("data", "scenario")
# A real scenario has about 2.5 MB.
MAX_SCENARIO_BYTES = 50_000_000
# Such a file is read whole.
MAX_JSON_BYTES = 1_000_000_000


def read_scenarios(
    source: str | Path, *, capability: str | None = None, split: str = "validation"
) -> Iterator[ScenarioFile]:
    """Yield the scenarios of a path, of "bundled", of "gaia2" or of a data set's `owner/name`.

    A data set gives one capability, by default execution, and its files are fetched with it.
    A path gives everything in it, or only `capability` when that is named. As agent2agent, any
    scenario is played through app agents. Raises SourceError.
    """
    if capability is not None and capability not in CAPABILITIES:
        raise SourceError(f"No capability is named {capability!r}: use {', '.join(CAPABILITIES)}.")
    found = False
    for scenario in _read_source(source, capability, split):
        found = True
        yield as_capability(scenario, capability) if capability == "agent2agent" else scenario
    if not found:
        raise SourceError(f"{source} holds no {capability or 'Gaia2'} scenarios.")


def is_data_set(source: str) -> bool:
    """Whether `source` is to be fetched by name. A folder named gaia2 is written ./gaia2."""
    looks_like_one = re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source) and not source.endswith(SUFFIXES)
    return source == "gaia2" or bool(looks_like_one and not Path(source).parent.exists())


def _read_source(source: str | Path, capability: str | None, split: str) -> Iterator[ScenarioFile]:
    if source == "bundled":
        for name in BUNDLED:
            yield describe(json.dumps({MARK: {"bundled": name}}), "ARE's demos")
    elif source == "gaia2" and Path(source).exists():
        raise SourceError(f"Write ./gaia2 for the one that is here, or {hub.GAIA2} to fetch it.")
    elif isinstance(source, str) and is_data_set(source):
        # Upstream has no agent2agent files: it plays the mini set through app agents.
        config = "mini" if capability == "agent2agent" else capability or "execution"
        for path in hub.download(hub.GAIA2 if source == "gaia2" else source, config, split):
            yield from _read_file(path)
    else:
        for path in _files_in(Path(source).expanduser()):
            wanted = (None, "agent2agent", path.parent.name)
            yield from (s for s in _read_file(path) if capability in (*wanted, s.capability))


def _files_in(path: Path) -> list[Path]:
    if not path.exists():
        raise SourceError(f"There is no file or folder {path}.")
    if not path.is_dir():
        return [path]
    return sorted(
        file
        for file in path.rglob("*")
        if file.suffix.lower() in SUFFIXES
        and file.is_file()
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
    )


def _read_file(path: Path) -> Iterator[ScenarioFile]:
    readers = {".json": _read_json, ".jsonl": _read_lines, ".parquet": _read_parquet}
    if path.suffix.lower() not in readers:
        raise SourceError(f"{path} is not a scenario file: use {', '.join(SUFFIXES)}.")
    folder = path.parent.name
    names_capability = folder in CAPABILITIES and folder not in ("mini", "demo")
    try:
        for origin, text in readers[path.suffix.lower()](path):
            _check_size(origin, len(text))
            scenario = describe(text, origin)
            # The data set's own layout has the last word. Another folder only fills a gap.
            by_folder = names_capability and (path.suffix == ".parquet" or not scenario.capability)
            yield as_capability(scenario, folder) if by_folder else scenario
    except (OSError, ValueError, RecursionError) as error:
        raise SourceError(f"Cannot read {path}: {error}") from error


def _read_json(path: Path) -> Iterator[tuple[str, str]]:
    if path.stat().st_size > MAX_JSON_BYTES:
        raise ValueError(f"it is over {MAX_JSON_BYTES // 10**6:,} MB. Save it as JSONL or parquet.")
    data = path.read_bytes()
    text = data.decode(json.detect_encoding(data))
    document = json.loads(text)
    if isinstance(document, list):
        for number, row in enumerate(document, 1):
            yield f"{path}, item {number}", _text_of(row)
    else:
        yield str(path), _text_of(document, text)


def _read_lines(path: Path) -> Iterator[tuple[str, str]]:
    with path.open("rb") as start:
        encoding = json.detect_encoding(start.read(4))
    with path.open(encoding=encoding, newline="\n") as file:
        lines = iter(partial(file.readline, MAX_SCENARIO_BYTES + 1), "")
        for number, line in enumerate((line.removesuffix("\n") for line in lines), 1):
            _check_size(origin := f"{path}, line {number}", len(line))
            try:
                if line.strip():
                    yield origin, _text_of(json.loads(line), line)
            except ValueError as error:
                raise ValueError(f"line {number} is not valid JSON ({error})") from error


def _read_parquet(path: Path) -> Iterator[tuple[str, str]]:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        column = next((name for name in TEXT_COLUMNS if name in file.schema_arrow.names), None)
        if column is None:
            raise ValueError(f"it has no column named {' or '.join(TEXT_COLUMNS)}")
        for group in map(file.metadata.row_group, range(file.num_row_groups)):
            _check_size(f"A row of {path}", group.total_byte_size // max(group.num_rows, 1))
        # A row is megabytes of text, so only a few are held at once.
        rows = (
            row for batch in file.iter_batches(4, columns=[column]) for row in batch.to_pylist()
        )
        for number, row in enumerate(rows, 1):
            yield f"{path}, row {number}", _text_of(row)


def _check_size(origin: str, size: int) -> None:
    if size > MAX_SCENARIO_BYTES:
        raise SourceError(f"{origin} is over {MAX_SCENARIO_BYTES // 10**6} MB, a scenario's limit.")


def _text_of(row: Any, text: str | None = None) -> str:
    """A row is a scenario, or a row of the data set with the scenario in one column."""
    for column in TEXT_COLUMNS:
        if isinstance(row, dict) and column in row and "metadata" not in row:
            return row[column] if isinstance(row[column], str) else json.dumps(row[column])
    return text or json.dumps(row)
