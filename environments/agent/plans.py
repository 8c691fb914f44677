"""What a run is to play: chosen by flags, a form or JSON, and then fixed."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from datetime import date
from typing import Any, Self

from adr_site.errors import InputError
from adr_site.text import count_of
from are_gaia2.settings import Settings
from runs.models import Run
from tasks_app.content import SCENARIO

MAX_TURNS, CONCURRENCY = 40, 8


@dataclass(frozen=True)
class Options:
    """What is left empty takes its default."""

    model: str
    name: str = ""
    release: str = ""
    task_type: str = ""
    # A split of gaia2.
    split: str = ""
    task_ids: Sequence[str] = ()
    limit: int | None = None
    all_tasks: bool = False
    # With a seed the tasks are a random sample, and without one they are the first.
    seed: int | None = None
    rollouts: int = 1
    archive: str = ""
    cutoff: date | None = None
    judge: str = ""
    max_turns: int | None = None
    concurrency: int = CONCURRENCY
    api: str = ""
    effort: str = ""
    price: str = ""


@dataclass(frozen=True)
class Plan:
    model: str
    release: str
    # The tasks, by their places in the release.
    positions: list[int]
    task_type: str
    seed: int | None
    rollouts: int
    archive: str
    # As ISO dates. Where neither the plan nor the release sets a cutoff, it is the day of
    # planning, so that a run resumed on another day sees the same web.
    cutoff: str | None
    planned_on: str
    judge: str
    max_turns: int
    concurrency: int
    api: str
    effort: str
    price: str
    # For scenarios: the split, its arguments on the day of planning, and the models that ARE asks.
    split: str = ""
    arguments: dict[str, Any] = field(default_factory=dict)
    are_models: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, run: Run) -> Self:
        if not run.plan:
            raise InputError(f"The run {run.name!r} was not played by the built-in agent.")
        return cls(**run.plan)

    def as_record(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def episodes(self) -> int:
        return len(self.positions) * self.rollouts

    @property
    def plays_scenarios(self) -> bool:
        return self.task_type == SCENARIO

    @property
    def settings(self) -> Settings:
        return Settings.model_validate(self.arguments)

    def cutoff_for(self, pinned: date | None) -> date:
        if pinned and not self.cutoff:
            return pinned
        return date.fromisoformat(self.cutoff or self.planned_on)

    def describe(self) -> str:
        tasks = count_of(len(self.positions), f"{self.task_type} task".strip())
        sample = "" if self.seed is None else f" (sampled with seed {self.seed})"
        times = f", {self.rollouts:,} times each" if self.rollouts > 1 else ""
        cutoff = f" as of {self.cutoff}" if self.cutoff else ""
        terms = f"split {self.split}" if self.split else f"{self.archive} archive{cutoff}"
        return (
            f"{self.model} plays {tasks}{sample} of release {self.release}{times}, on the "
            f"{terms}, for up to {count_of(self.max_turns, 'turn')}."
        )
