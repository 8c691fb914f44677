"""Naming the episode in every line that is logged while working on it."""

import logging
from contextvars import ContextVar
from dataclasses import dataclass
from uuid import UUID


@dataclass
class _Subject:
    episode: UUID | None


# Mutable, so that a request learns the episode from the database thread that finds it.
_subject: ContextVar[_Subject | None] = ContextVar("subject", default=None)


def begin_work(episode: UUID | None = None) -> None:
    """From here on, this task and all that it starts are about one episode."""
    _subject.set(_Subject(episode))


def note_episode(episode: UUID) -> None:
    if subject := _subject.get():
        subject.episode = episode


class EpisodeFilter(logging.Filter):
    def filter(self, record: logging.LogRecord) -> bool:
        subject = _subject.get()
        episode = getattr(record, "episode_id", subject.episode if subject else None)
        record.episode = f" episode={episode}" if episode else ""
        return True
