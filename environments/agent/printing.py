"""A run on the terminal."""

import re
from collections.abc import Callable, Iterator

from adr_site.accounts.links import site_url
from adr_site.text import count_of, shorten
from environments.agent.runner import Watcher
from environments.agent.status import Status, commonest_errors
from environments.research.answers import judge_named
from runs.analysis.counting import counts_as_zero
from runs.analysis.summary import mean_reward, task_results, totals
from runs.models import Episode

_LINE_LENGTH = 200
# Pages and models can write escape sequences, which a terminal would obey.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Printer(Watcher):
    """One line for each episode as it ends."""

    def __init__(self, write: Callable[[str], None]) -> None:
        self._write = write

    def note(self, *lines: str) -> None:
        self._write(_CONTROL.sub("", "\n".join(lines)))

    def ended(self, episode: Episode, done: int, total: int) -> None:
        result = shorten(episode.error, _LINE_LENGTH) or episode.get_status_display()
        lack = "no answer, counts as 0" if counts_as_zero(episode) else "no reward"
        result = f"{lack}. {result}" if episode.reward is None else f"{episode.reward:.2f}"
        self.note(
            f"[{done:>{len(str(total))}}/{total}] "
            f"{shorten(episode.task_key, 60)} #{episode.attempt.rollout}: {result}"
        )


class StepPrinter(Printer):
    """A single episode, step by step."""

    def began(self, episode: Episode) -> None:
        self.note(f"Episode: {site_url()}{episode.get_absolute_url()}")

    def step(self, kind: str, text: str) -> None:
        if kind in ("question", "answer"):
            self.note(f"\n{kind.title()}:\n{text.strip()}\n")
        else:
            self.note(f"  {kind:<10} {shorten(text, _LINE_LENGTH)}")

    def ended(self, episode: Episode, done: int, total: int) -> None:
        if episode.reward is None:
            lack = "No answer, which counts as 0" if counts_as_zero(episode) else "No reward"
            self.note(f"{lack}. {episode.error}")
        else:
            self.note(f"Reward: {episode.reward:.4f}, from {judge_named(episode.judge)}.")


def summary(status: Status) -> Iterator[str]:
    if status.counts.planned > 1:
        yield ""
        yield from _rewards(status)
    yield f"Cost: {status.cost.amount}"
    for label, bill in (("Agent", status.cost.agent), ("Judge", status.cost.judge)):
        if bill.lines:
            record = bill.as_record()
            yield f"  {label}: {record['amount']}. {record['detail']}"
    if status.cost.agent.unpriced_models:
        yield "  --price IN/OUT gives a new run the model's dollars for a million tokens."
    yield f"Run: {site_url()}{status.run.get_absolute_url()}"


def _rewards(status: Status) -> Iterator[str]:
    counts, episodes = status.counts, status.run.episodes.all()
    total = totals(episodes)
    if mean := mean_reward(task_results(episodes)):
        interval = (
            " (95% interval {:.3f} to {:.3f})".format(*mean.interval) if mean.interval else ""
        )
        judges = " and ".join(map(judge_named, sorted(total.judges)))
        source = f", from {judges}" if judges else ""
        tasks = count_of(mean.count, "task")
        yield f"Mean reward: {mean.value:.3f}{interval} over {tasks}{source}."
    else:
        yield "No episode was graded, so there is no mean reward."
    if total.unanswered:
        yield f"  Counted as 0: {count_of(total.unanswered, 'episode')} with no answer."
    if total.reasons_left_out:
        yield f"  Left out: {', '.join(total.reasons_left_out)}."
    if failures := [f"{use.failure_rate:.0%} of {use.plural}" for use in total.tools if use.failed]:
        yield f"  Calls that failed: {', '.join(failures)}."
    yield (
        f"Of {count_of(counts.planned, 'episode')}: {counts.graded:,} graded, "
        f"{counts.unanswered:,} unanswered, {counts.ungraded:,} not graded"
        + (f", {counts.missing:,} still to play." if counts.missing else ".")
    )
    if counts.graded < counts.planned:
        for error, count in commonest_errors(status.run):
            yield f"  {count_of(count, 'episode')}: {shorten(error, 2 * _LINE_LENGTH)}"
