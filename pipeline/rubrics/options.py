"""What a person chooses for a run, whether by flags, a form or JSON."""

from dataclasses import dataclass

from django.conf import settings

from adr_site.errors import InputError
from adr_site.text import shorten
from grading.core.judges import OFFLINE
from grading.core.prices import Price, list_price, read_price
from tasks_app.content import USUAL_RUBRIC_SIZE

# The types whose rubrics are written from a reference answer.
RUBRIC_TYPES = tuple(USUAL_RUBRIC_SIZE)
MOST_TASKS = 1_000_000
_LONGEST_NAME = 200


@dataclass
class Options:
    task_type: str = ""
    limit: int | None = None
    model: str = ""
    price: str = ""
    # For writing rubrics.
    replace: bool = False
    # For checking them.
    judge: str = ""
    judge_price: str = ""

    def __post_init__(self) -> None:
        self.model = self.model.strip() or settings.ADR_RUBRIC_MODEL
        self.judge = self.judge.strip() or settings.ADR_JUDGE_MODEL
        if self.limit is not None and not 1 <= self.limit <= MOST_TASKS:
            raise InputError(f"The limit must be from 1 to {MOST_TASKS:,}, not {self.limit}.")
        if self.model == OFFLINE:
            raise InputError(f"{OFFLINE!r} is a judge, and cannot write. Name a language model.")
        for name in (self.model, self.judge):
            if len(name) > _LONGEST_NAME or not name.isprintable():
                raise InputError(f"{shorten(name, 40)!r} is not the name of a model.")

    @property
    def prices(self) -> dict[str, Price | None]:
        given = ((self.model, self.price), (self.judge, self.judge_price))
        listed = {model: list_price(model) for model, _ in given}
        return listed | {model: read_price(text) for model, text in given if text.strip()}
