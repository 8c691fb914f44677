"""Keeping what was redacted from a task out of transcripts that arrive later."""

from collections.abc import Callable
from typing import Any

from runs.imports.readers.transcript import Transcript

Scrub = Callable[[str], str]


def scrub_json(value: Any, scrub: Scrub) -> Any:
    if isinstance(value, dict):
        return {name: scrub_json(item, scrub) for name, item in value.items()}
    if isinstance(value, list):
        return [scrub_json(item, scrub) for item in value]
    return scrub(value) if isinstance(value, str) else value


def scrub_transcript(transcript: Transcript, scrub: Scrub) -> None:
    transcript.question, transcript.error = scrub(transcript.question), scrub(transcript.error)
    transcript.answer = scrub_json(transcript.answer, scrub)
    for step in transcript.steps:
        step.text, step.error_code = scrub(step.text), scrub(step.error_code)[:60]
        step.input, step.metadata = scrub_json([step.input, step.metadata], scrub)
    transcript.verdicts = {scrub(wording): item for wording, item in transcript.verdicts.items()}
    for item in transcript.verdicts.values():
        item.reasoning, item.quote = scrub(item.reasoning), scrub(item.quote)
        item.correction_note = scrub(item.correction_note)
