"""An episode that arrives in a file or an upload is held to the limits of one played here."""

import json

from django.conf import settings

from adr_site.errors import InputError
from runs.imports.readers.transcript import Transcript, submitted_text
from tasks_app.content import MAX_CRITERIA, MAX_QUESTION

# In characters, for all of an episode's steps together.
MAX_TRANSCRIPT_LENGTH = 100_000_000
# A call comes with its result, and often with reasoning and a message.
_MESSAGES_A_CALL = 4
# For the prompt and the tries to answer.
_SPARE_MESSAGES = 50


def check_transcript(transcript: Transcript) -> None:
    steps = transcript.steps
    check_length("the question", transcript.question, MAX_QUESTION)
    check_answer("the answer", transcript.answer or "")
    check_messages(len(steps))
    check_calls(sum(step.kind == "call" and submitted_text(step) is None for step in steps))
    verdicts = [*transcript.verdicts.values(), *transcript.verdicts_by_id.values()]
    if len(verdicts) > MAX_CRITERIA:
        raise InputError(f"it has {len(verdicts):,} verdicts, and the limit is {MAX_CRITERIA:,}.")
    for verdict in verdicts:
        check_answer("a verdict", verdict.reasoning + verdict.quote + verdict.correction_note)
    check_answer("the error", transcript.error)
    inputs = [json.dumps(step.input, ensure_ascii=False) for step in steps if step.input]
    check_size(sum(map(len, inputs)) + sum(len(step.text) for step in steps))


def check_length(what: str, text: str, most: int, setting: str = "") -> None:
    if len(text) > most:
        raise InputError(
            f"{what} has {len(text):,} characters, and the limit is {most:,}{setting}."
        )


def check_answer(what: str, text: str) -> None:
    check_length(what, text, settings.ADR_MAX_ANSWER_LENGTH, " (ADR_MAX_ANSWER_LENGTH)")


def check_calls(count: int) -> None:
    if count > (most := settings.ADR_MAX_STEPS):
        raise InputError(f"it has more than {most:,} calls, which is the limit (ADR_MAX_STEPS).")


def check_messages(count: int) -> None:
    if count > (most := _MESSAGES_A_CALL * settings.ADR_MAX_STEPS + _SPARE_MESSAGES):
        raise InputError(f"it has more than {most:,} messages, the most that ADR_MAX_STEPS allows.")


def check_size(characters: int) -> None:
    if characters > MAX_TRANSCRIPT_LENGTH:
        raise InputError(
            f"its steps have more than {MAX_TRANSCRIPT_LENGTH:,} characters, which is the limit."
        )
