"""Keeping what was redacted from a task out of transcripts that arrive later."""

from collections.abc import Callable
from typing import Any

from runs.imports.readers.transcript import Transcript
from tasks_app.redaction.places import as_text
from tasks_app.redaction.scrubbing import Scrubber

Scrub = Callable[[str], str]

# A shorter number is more likely a count than a phone's or a card's.
_LEAST_NUMBER = 1_000_000


def scrub_json(value: Any, scrub: Scrub) -> Any:
    """For JSON that came from outside, whose keys and numbers may be personal too."""
    if isinstance(value, dict):
        scrubbed: dict[str, Any] = {}
        for name, item in value.items():
            new = scrub(name)
            if new in scrubbed:
                new = f"{new} ({len(scrubbed) + 1})"
            scrubbed[new] = scrub_json(item, scrub)
        return scrubbed
    if isinstance(value, list):
        return [scrub_json(item, scrub) for item in value]
    if isinstance(value, int) and value >= _LEAST_NUMBER:
        return value if scrub(str(value)) == str(value) else scrub(str(value))
    return scrub(value) if isinstance(value, str) else value


def scrub_transcript(transcript: Transcript, scrub: Scrubber) -> None:
    transcript.id, transcript.details = scrub.id(transcript.id), as_text(transcript.details, scrub)
    transcript.question, transcript.error = scrub(transcript.question), scrub(transcript.error)
    transcript.answer = scrub_json(transcript.answer, scrub)
    for step in transcript.steps:
        step.text, step.error_code = scrub(step.text), scrub(step.error_code)[:60]
        step.name = scrub(step.name)[:200]
        step.input, step.metadata = scrub_json([step.input, step.metadata], scrub)
    transcript.verdicts = {scrub(wording): item for wording, item in transcript.verdicts.items()}
    for item in transcript.verdicts.values():
        item.reasoning, item.quote = scrub(item.reasoning), scrub(item.quote)
        item.correction_note = scrub(item.correction_note)
