"""Reporting the progress of long work, to a command or to a page."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

# Called with how much is done, and of how much if that is known.
Progress = Callable[[int, int | None], None]


def no_progress(done: int, total: int | None) -> None:
    pass


def tracked(items: Iterable[T], progress: Progress, total: int | None = None) -> Iterator[T]:
    for done, item in enumerate(items, 1):
        yield item
        progress(done, total)
