"""Importing a file of transcripts as a run."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from django.utils import timezone

from adr_site.accounts.models import User
from adr_site.errors import ConflictError, InputError
from adr_site.files.columns import listed
from adr_site.files.options import ReadOptions
from adr_site.progress import Progress, no_progress
from adr_site.text import count_of, digest
from runs.imports.drafts import make_draft
from runs.imports.matching import TaskFinder
from runs.imports.readers.draco import Judgements, with_judgements
from runs.imports.readers.files import read_transcripts
from runs.imports.readers.transcript import Transcript
from runs.imports.report import Report, some_of
from runs.imports.staging import check_open_to_imports, publish, staging_run
from runs.imports.storing import as_uuid, store_drafts
from runs.models import Episode, Run
from runs.naming import clean_run_name
from tasks_app.redaction import redact_all_again

_PROBLEMS_SHOWN = 20
_VERDICTS_UNREAD = "The run had it already, so --verdicts changed nothing. Import under a new name"
# One transaction holds about this many rows, or characters, whichever comes first.
_ROWS_AT_ONCE = 2000
_CHARACTERS_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class ImportOptions:
    # Which of an Inspect log's scores is the reward.
    score: str = ""
    # From a file that holds several runs, take this one.
    only_run: str = ""
    skip_bad_rows: bool = False
    reading: ReadOptions = field(default_factory=ReadOptions)
    # Verdicts that were published apart from the transcripts.
    judgements: Judgements | None = None


@dataclass(frozen=True)
class _Found:
    place: str
    transcript: Transcript
    fingerprint: str


def import_run(
    path: Path,
    name: str,
    options: ImportOptions | None = None,
    *,
    by: User | None = None,
    progress: Progress = no_progress,
) -> Report:
    """Add the file's episodes that the run does not have yet: all of them, or none."""
    options, report = options or ImportOptions(), Report(path.name, clean_run_name(name))
    total, model = _check(path, options, report, progress)
    # The file is read twice, so that a bad row is found before anything has been written.
    problems: list[str] = []
    began = timezone.now()
    with staging_run(report.run, by) as staged:
        writer = _Writer(staged, report)
        for batch in _batches(_read(path, options, problems)):
            writer.write(batch)
            progress(report.imported + report.already_there, total)
        if len(problems) > len(report.skipped):
            raise ConflictError(f"{path.name} changed while it was read. Nothing was imported.")
        if report.imported:
            publish(staged, report.run, model, writer.replaced)
    redact_all_again(since=began)
    report.run_id = Run.objects.get(name=report.run).pk
    report.notes += [f"{note} ({some_of(where)})." for note, where in writer.places_of_note.items()]
    return report


def _check(
    path: Path, options: ImportOptions, report: Report, progress: Progress
) -> tuple[int, str]:
    """How many episodes the file holds, and their model if they have just one."""
    notes: dict[str, None] = {}
    noting = replace(options, reading=replace(options.reading, note=notes.setdefault))
    total, models, runs = 0, set(), set()
    for found in _read(path, noting, report.skipped):
        total += 1
        models.add(found.transcript.model)
        runs.add(found.transcript.run)
        progress(0, None)

    if report.skipped and not (options.skip_bad_rows and total):
        raise InputError(_complaint(path, report.skipped, some_are_good=total > 0))
    if not total:
        of_run = f" of the run {options.only_run!r}" if options.only_run else ""
        raise InputError(f"{path.name} holds no episodes{of_run}.")
    report.notes += notes
    if len(runs - {""}) > 1:
        report.notes.append(
            f"The file's runs ({listed(sorted(runs))}) became one. To take one, use --only-run."
        )
    models.discard("")
    return total, models.pop() if len(models) == 1 else ""


def _complaint(path: Path, problems: list[str], *, some_are_good: bool) -> str:
    lines = [f"{path.name} has {count_of(len(problems), 'bad row')}, so nothing was imported."]
    places_of: defaultdict[str, list[str]] = defaultdict(list)
    for problem in problems:
        place, _, cause = problem.partition(": ")
        places_of[cause].append(place)
    for cause, places in list(places_of.items())[:_PROBLEMS_SHOWN]:
        lines.append(f"{some_of(places)}: {cause}")
    if rest := sum(map(len, list(places_of.values())[_PROBLEMS_SHOWN:])):
        lines.append(f"… and {rest:,} more.")
    if some_are_good:
        lines.append("Mend the file, or leave the bad rows out with --skip-bad-rows.")
    return "\n".join(lines)


def _read(path: Path, options: ImportOptions, problems: list[str]) -> Iterator[_Found]:
    times_seen: Counter[str] = Counter()
    entries = read_transcripts(path, options.reading, options.score)
    if options.judgements is not None:
        entries = with_judgements(entries, options.judgements)
    for entry in entries:
        transcript = entry.transcript
        if transcript is None:
            problems.append(f"{entry.place}: {entry.problem}")
        elif options.only_run in ("", transcript.run):
            identity = _identity(transcript)
            times_seen[identity] += 1
            if transcript.id and times_seen[identity] > 1:
                problems.append(f"{entry.place}: an earlier row has this id, task and answer.")
            else:
                # Rollouts with no id can be alike in everything, and each of them counts.
                yield _Found(entry.place, transcript, f"{identity}-{times_seen[identity]}")


def _identity(given: Transcript) -> str:
    """An id is not enough, since the shards of a run may each count from 0."""
    parts: list[object] = [given.id, given.task_id or given.question, given.answer]
    if not given.id:
        parts += [given.run, given.reward, str(given.started_at), given.training_step]
        parts += [(wording, verdict.met) for wording, verdict in given.verdicts.items()]
        parts += [(step.name, step.input, step.text) for step in given.steps]
    return digest(ascii(parts))[:40]


def _batches(everything: Iterable[_Found]) -> Iterator[list[_Found]]:
    batch, rows, characters = [], 0, 0
    for found in everything:
        given = found.transcript
        batch.append(found)
        rows += 10 + len(given.steps) + len(given.verdicts)
        characters += len(given.answer or "") + sum(len(step.text) for step in given.steps)
        if rows >= _ROWS_AT_ONCE or characters >= _CHARACTERS_AT_ONCE:
            yield batch
            batch, rows, characters = [], 0, 0
    if batch:
        yield batch


class _Writer:
    def __init__(self, staged: Run, report: Report) -> None:
        self.places_of_note: defaultdict[str, list[str]] = defaultdict(list)
        # Episodes that matched no task when they were imported, and that have one now.
        self.replaced: list[int] = []
        self._staged, self._report, self._finder = staged, report, TaskFinder()
        self._run = Run.objects.filter(name=report.run).first()
        rows = Episode.objects.filter(run__name=report.run).values_list(
            "receipt__fingerprint", "uid", "pk", "task"
        )
        # A row of the run's own export has no receipt that fits, and is known by its id.
        self._known: dict[object, tuple[int, int | None]] = {
            key: (pk, task) for *keys, pk, task in rows for key in keys if key
        }

    def write(self, batch: list[_Found]) -> None:
        drafts = []
        tasks = self._finder.find([found.transcript for found in batch])
        for found, task in zip(batch, tasks, strict=True):
            if not self._is_new(found, has_task=task is not None):
                self._report.already_there += 1
                if found.transcript.verdicts_by_id:
                    self.places_of_note[_VERDICTS_UNREAD].append(found.place)
                continue
            drafts.append(make_draft(self._staged, found.transcript, task, found.fingerprint))
            for note in drafts[-1].notes:
                self.places_of_note[note].append(found.place)
        if not drafts:
            return
        if self._run and not self._report.imported:
            check_open_to_imports(self._run)
        store_drafts(self._staged, drafts)
        for draft in drafts:
            self._report.count(draft.episode)

    def _is_new(self, found: _Found, *, has_task: bool) -> bool:
        known = self._known.get(found.fingerprint) or self._known.get(as_uuid(found.transcript.id))
        if known is None:
            return True
        pk, its_task = known
        if its_task is None and has_task:
            self.replaced.append(pk)
            self.places_of_note["It replaces a copy that had matched no task"].append(found.place)
            return True
        return False
