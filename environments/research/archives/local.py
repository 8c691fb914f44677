"""The archive that `import_pages` fills."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from urllib.parse import unquote, urlsplit

from django.db.models import Min

from adr_site.db.access import in_db
from adr_site.text import digest
from environments.models import Page
from environments.research.archives.base import Capture, Hit
from environments.research.archives.full_text import search_pages
from environments.research.archives.urls import spellings


@dataclass(frozen=True)
class LocalArchive:
    cutoff: date

    async def search(self, query: str, allowed: Sequence[str], blocked: Sequence[str]) -> list[Hit]:
        return await in_db(search_pages, query, self.cutoff, allowed, blocked)

    async def fetch(self, url: str) -> Capture | None:
        return await in_db(self._latest_capture, url)

    async def reaches_cutoff(self) -> bool:
        # This is asked after every miss, and `first_day` reads the date of every page.
        by_then = Page.objects.filter(date__lte=self.cutoff)
        return await in_db(lambda: by_then.exists() or not Page.objects.exists())

    async def check_policy(self, url: str) -> None:
        """Whatever was imported may be read."""

    def _latest_capture(self, url: str) -> Capture | None:
        captures = Page.objects.filter(date__lte=self.cutoff).order_by("-date")
        for key in dict.fromkeys(map(page_key, spellings(url))):
            text = captures.filter(key=key).values_list("text", flat=True).first()
            if text is not None:
                return Capture(text)
        return None


def first_day() -> date:
    """An archive with no pages is the same on every day, so no cutoff is too early for it."""
    return Page.objects.aggregate(first=Min("date"))["first"] or date.min


def page_key(url: str) -> str:
    """The same for a URL whether or not it is percent-encoded."""
    parts = urlsplit(url)
    return digest(
        unquote(parts._replace(netloc=parts.netloc.lower()).geturl(), errors="surrogateescape")
    )
