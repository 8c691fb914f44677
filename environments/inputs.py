"""Checking the JSON that agents send."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from adr_site.errors import InputError
from adr_site.text import shorten


class Input(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    @classmethod
    def read(cls, value: Any) -> Self:
        """The message names fields and never repeats their values, which may be keys."""
        if not isinstance(value, dict):
            raise InputError("Expected a JSON object.")
        try:
            return cls.model_validate(value)
        except ValidationError as error:
            problems = [
                f"{shorten('.'.join(map(str, problem['loc'])), 80)}: {problem['msg']}."
                for problem in error.errors()[:5]
            ]
            raise InputError(" ".join(problems)) from None


TrainingStep = Annotated[int, Field(ge=0, lt=2**53)]


def _number_as_text(value: Any) -> Any:
    return str(value) if type(value) in (int, float) else value


class AnswerInput(Input):
    answer: Annotated[str, BeforeValidator(_number_as_text)] = Field(
        description="The whole final answer. Inline reasoning is kept as a step, and not graded."
    )
