"""Filling the local archive from files of url, date, title and text."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from more_itertools import chunked

from adr_site.db.access import one_at_a_time
from adr_site.errors import InputError
from adr_site.files.columns import Column
from adr_site.files.opening import ReadOptions
from adr_site.files.reading import EXTENSIONS, Row, blamed_on, read_rows
from adr_site.files.values import is_missing, read_moment, read_text
from adr_site.progress import Progress, no_progress
from environments.models import Page
from environments.research.archives.base import ToolError
from environments.research.archives.local import page_key
from environments.research.archives.urls import checked_url, host_of

_COLUMNS = [
    Column("url", ("link", "uri", "address"), required=True),
    Column("date", ("published", "published_at", "publish_date", "crawl_date"), required=True),
    Column("title", ("headline",)),
    Column("text", ("content", "body"), required=True),
]
_PAGES_A_BATCH = 200
_MAX_LENGTHS = {"title": 10_000, "text": 5_000_000}


def import_pages(
    sources: Path | Sequence[Path], options: ReadOptions, progress: Progress = no_progress
) -> Counter[str]:
    """Counts of new, updated and unchanged pages. A URL may have one capture a day: the last read.

    Every file is checked first, so a bad row changes nothing. They are then stored in batches,
    which keeps a large file from locking a running server out of SQLite.
    """
    paths = [sources] if isinstance(sources, Path) else sources
    files = list(dict.fromkeys(file for path in paths for file in _files_in(path)))
    check = _check if len(files) == 1 else _check_one_of_many
    total = sum(check(file, options) for file in files)
    quiet = replace(options, note=lambda message: None)
    pages = chain.from_iterable(_pages(file, quiet) for file in files)
    counts: Counter[str] = Counter()
    for batch in chunked(pages, _PAGES_A_BATCH):
        counts += _store(batch)
        progress(counts.total(), total)
    return counts


def _files_in(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"There is no file or folder {path}.")
    if not path.is_dir():
        return [path]
    files = sorted(
        file
        for file in path.rglob("*")
        if file.suffix.lower() in EXTENSIONS
        and file.is_file()
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
    )
    if not files:
        raise InputError(f"The folder {path} has no file that ends in {', '.join(EXTENSIONS)}.")
    return files


def _check(file: Path, options: ReadOptions) -> int:
    """How many pages the file holds."""
    has_text = Counter(bool(page.text.strip()) for page in _pages(file, options))
    if not has_text[True]:
        raise InputError(f"{file.name} holds no pages{' with any text' if has_text else ''}.")
    return has_text.total()


def _check_one_of_many(file: Path, options: ReadOptions) -> int:
    """A reader's messages give at most the file's name, which several folders may share."""
    try:
        return _check(file, replace(options, note=lambda note: options.note(f"{file}: {note}")))
    except InputError as error:
        raise InputError(f"Nothing was imported. In {file.absolute().parent}: {error}") from error


def _store(pages: list[Page]) -> Counter[str]:
    counts: Counter[str] = Counter()
    with one_at_a_time("import pages"):
        same_urls = Page.objects.filter(key__in=[page.key for page in pages])
        stored = {(page.key, page.date): (page.title, page.text) for page in same_urls}
        changed = {}
        for page in pages:
            capture, words = (page.key, page.date), (page.title, page.text)
            if stored.get(capture) == words:
                counts["unchanged"] += 1
                continue
            counts["updated" if capture in stored else "new"] += 1
            stored[capture], changed[capture] = words, page
        Page.objects.bulk_create(
            changed.values(),
            update_conflicts=True,
            unique_fields=["key", "date"],
            update_fields=["url", "title", "text"],
        )
    return counts


def _pages(path: Path, options: ReadOptions) -> Iterator[Page]:
    for row in read_rows(path, _COLUMNS, options):
        with blamed_on(path, row.place):
            page = _page(row, options)
        yield page


def _page(row: Row, options: ReadOptions) -> Page:
    url = read_text(row.values, "url", required=True).strip().replace(" ", "%20")
    try:
        fetched_as = checked_url(url)
    except ToolError as error:
        raise InputError(f"no agent could fetch this url. {error}") from error
    if is_missing(row.values["date"]):
        raise InputError("date is missing, and a page with no date could be from after any cutoff.")
    texts = {name: read_text(row.values, name, required=name == "text") for name in _MAX_LENGTHS}
    for name, most in _MAX_LENGTHS.items():
        if (length := len(texts[name])) > most:
            raise InputError(f"{name} has {length:,} characters, and the limit is {most:,}.")
    return Page(
        url=url,
        key=page_key(fetched_as),
        host=host_of(fetched_as),
        date=read_moment(row.values["date"], "date", options.date_order).date(),
        **texts,
    )
