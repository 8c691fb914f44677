"""Filling the local archive from a file of url, date, title and text."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from adr_site.database import one_at_a_time
from adr_site.errors import InputError
from adr_site.files.columns import Column
from adr_site.files.dates import read_moment
from adr_site.files.options import ReadOptions
from adr_site.files.reading import Row, blamed_on, read_rows
from adr_site.files.values import is_missing, read_text
from adr_site.progress import Progress, no_progress
from environments.archives.base import ToolError
from environments.archives.local import page_key
from environments.archives.urls import checked_url, host_of
from environments.models import Page

_COLUMNS = [
    Column("url", ("link", "uri", "address"), required=True),
    Column("date", ("published", "published_at", "publish_date", "crawl_date"), required=True),
    Column("title", ("headline",)),
    Column("text", ("content", "body"), required=True),
]
_PAGES_A_BATCH = 200


def import_pages(
    path: Path, options: ReadOptions, progress: Progress = no_progress
) -> Counter[str]:
    """Counts of new, updated and unchanged pages. A URL may have one capture a day.

    The whole file is checked first, so a bad row changes nothing. It is then stored in batches,
    which keeps a large file from locking a running server out of SQLite.
    """
    has_text = Counter(bool(page.text.strip()) for page in _pages(path, options))
    total = has_text.total()
    if not has_text[True]:
        raise InputError(f"{path.name} holds no pages{' with any text' if total else ''}.")
    counts: Counter[str] = Counter()
    pages = _pages(path, replace(options, note=lambda message: None))
    while batch := list(islice(pages, _PAGES_A_BATCH)):
        counts += store_pages(batch)
        progress(counts.total(), total)
    return counts


def store_pages(pages: list[Page]) -> Counter[str]:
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
    return Page(
        url=url,
        key=page_key(fetched_as),
        host=host_of(fetched_as),
        date=read_moment(row.values["date"], "date", options.date_order).date(),
        title=read_text(row.values, "title"),
        text=read_text(row.values, "text", required=True),
    )
