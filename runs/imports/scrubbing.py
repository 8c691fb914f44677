"""Keeping what was redacted from a task out of transcripts that arrive later."""

from runs.imports.readers.transcript import Transcript
from tasks_app.redaction.places import as_text, scrub_json
from tasks_app.redaction.scrubbing import Scrubber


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
