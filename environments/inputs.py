"""Checking the JSON that agents send."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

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


class AnswerInput(Input):
    answer: str = Field(description="The whole final answer.")
