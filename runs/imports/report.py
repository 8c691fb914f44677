"""What an import did, as the command prints it and a job keeps it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from adr_site.text import count_of
from runs.models import Episode, EpisodeStatus

_PLACES_SHOWN = 5


@dataclass
class Report:
    file: str
    run: str
    # Each run that the file went into, as {id, name}. `run_id` is the first one's.
    runs: list[dict[str, Any]] = field(default_factory=list)
    run_id: int | None = None
    imported: int = 0
    updated: int = 0
    removed: int = 0
    already_there: int = 0
    # How many of the imported and updated episodes ended in each way.
    outcomes: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    # The bad rows that were left out, each with its place and its fault.
    skipped: list[str] = field(default_factory=list)

    @property
    def headline(self) -> str:
        names = ", ".join(repr(run["name"]) for run in self.runs) or repr(self.run)
        is_split = len(self.runs) > 1
        where = f"one run for each model: {names}" if is_split else f"the run {names}"
        others = {
            "Updated": self.updated,
            "Removed": self.removed,
            f"{'They' if is_split else 'It'} already had": self.already_there,
        }
        counts = (f" {words} {count:,}." for words, count in others.items() if count)
        return f"Imported {count_of(self.imported, 'episode')} into {where}.{''.join(counts)}"

    def count(self, episode: Episode) -> None:
        outcome = _outcome(episode)
        self.outcomes[outcome] = self.outcomes.get(outcome, 0) + 1

    def lines(self) -> Iterator[str]:
        yield self.headline
        yield from (f"{count:>9,} {outcome}" for outcome, count in self.outcomes.items())
        yield from self.notes
        yield from (f"Left out {problem}" for problem in self.skipped)


def some_of(places: Sequence[str]) -> str:
    more = len(places) - _PLACES_SHOWN
    return "; ".join(places[:_PLACES_SHOWN]) + (f"; and {more:,} more" if more > 0 else "")


def _outcome(episode: Episode) -> str:
    if episode.status == EpisodeStatus.GRADED:
        return "with a claimed reward" if episode.reward_is_claimed else "graded by their verdicts"
    if episode.status == EpisodeStatus.FAILED:
        return "ended by an error, with no reward"
    return "not graded" if episode.answer_id else _why_unanswered(episode)


def _why_unanswered(episode: Episode) -> str:
    return "cancelled, and left out of means" if episode.is_cancelled else "with no answer, as 0"
