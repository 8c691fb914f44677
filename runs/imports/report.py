"""What an import did, as the command prints it and a job keeps it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from adr_site.text import count_of
from runs.models import Episode, EpisodeStatus

_PLACES_SHOWN = 5


@dataclass
class Report:
    file: str
    run: str
    run_id: int | None = None
    imported: int = 0
    already_there: int = 0
    # How many of the imported episodes ended in each way.
    outcomes: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    # The bad rows that were left out, each with its place and its fault.
    skipped: list[str] = field(default_factory=list)

    @property
    def headline(self) -> str:
        added = f"Imported {count_of(self.imported, 'episode')} into the run {self.run!r}."
        return f"{added} It already had {self.already_there:,}." if self.already_there else added

    def count(self, episode: Episode) -> None:
        outcome = _outcome(episode)
        self.imported += 1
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
    return "not graded" if episode.answer else "with no answer"
