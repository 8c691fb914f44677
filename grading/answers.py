"""What a judge is given of an answer that someone pasted or put in a file."""

from django.conf import settings

from adr_site.errors import InputError
from grading.core.reasoning import split_reasoning


def answer_to_judge(text: str) -> str:
    """Without inline reasoning, and held to the same limit as an agent's."""
    answer, most = split_reasoning(text).answer, settings.ADR_MAX_ANSWER_LENGTH
    if len(answer) > most:
        raise InputError(
            f"the answer has {len(answer):,} characters, and the limit is {most:,} "
            "(ADR_MAX_ANSWER_LENGTH)."
        )
    return answer
