"""Inspect's logs. Each epoch of each sample is one transcript."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from adr_site.errors import InputError
from adr_site.files.columns import listed
from runs.imports.readers import fields
from runs.imports.readers.chat import (
    Conversation,
    as_messages,
    last_reply,
    question_in,
    without_answer,
)
from runs.imports.readers.eval_zip import open_eval
from runs.imports.readers.fields import Record
from runs.imports.readers.records import read_verdicts
from runs.imports.readers.transcript import Entry, Transcript, entry_at

# Correct, partial, incorrect and no answer, and the words that Inspect also counts.
_WORDS = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0, "YES": 1.0, "TRUE": 1.0, "NO": 0.0, "FALSE": 0.0}
_ATTACHMENT = re.compile(r"(?:attachment|tc)://(\w+)")


def is_inspect_log(document: Any) -> bool:
    return isinstance(document, dict) and "eval" in document and "version" in document


def read_json_log(log: Record, score: str) -> Iterator[Entry]:
    reader = _SampleReader(log, score)
    for number, sample in enumerate(fields.parts(log, "samples"), 1):
        yield entry_at(f"sample {number}", reader.read, sample)


def read_eval_log(path: Path, score: str) -> Iterator[Entry]:
    with open_eval(path) as log:
        reader = _SampleReader(log.header(), score)
        for member in log.samples():
            yield entry_at(member, lambda name: reader.read(log.read(name)), member)


class _SampleReader:
    def __init__(self, header: Record, score: str) -> None:
        spec, results = fields.part(header, "eval"), fields.part(header, "results")
        self._model = fields.name(spec, "model")
        self._grader = fields.name(fields.part(spec, "model_roles", "grader"), "model")
        scorers = [fields.text(scorer, "name") for scorer in fields.parts(spec, "scorers")]
        headline = fields.text(fields.part(results, "headline"), "scorer")
        self._score = score or headline or next(iter(scorers), "")
        self._was_chosen = bool(score)

    def read(self, sample: Record) -> Transcript:
        conversation = _conversation(sample)
        output = fields.part(sample, "output")
        answer = _attached(fields.text(output, "completion"), sample) or None
        answer = answer or last_reply(conversation.steps)
        task_id = fields.name(sample, "id")
        error = fields.part(sample, "error")
        # The other models are graders.
        usage = [fields.part(sample, "model_usage", self._model)]
        transcript = Transcript(
            id=fields.name(sample, "uuid"),
            task_id=task_id,
            task_id_is_doubtful=task_id.isdecimal(),
            question=_attached(question_in(as_messages(sample, "input", "user")), sample),
            answer=answer,
            steps=without_answer(conversation.steps, answer),
            has_failed=bool(error),
            error=fields.text(error, "message"),
            model=self._model,
            input_tokens=fields.total(
                usage, "input_tokens", "input_tokens_cache_read", "input_tokens_cache_write"
            ),
            output_tokens=fields.total(usage, "output_tokens"),
            started_at=fields.moment(sample, "started_at"),
            ended_at=fields.moment(sample, "completed_at"),
        )
        if sample.get("invalidation"):
            transcript.notes.append("The sample was invalidated, so its score is unused")
        elif not error and (scores := fields.part(sample, "scores")):
            self._add_score(transcript, scores)
        return transcript

    def _add_score(self, transcript: Transcript, scores: Record) -> None:
        name, key = self._score or next(iter(scores)), ""
        if name not in scores and "." in name:
            name, _, key = name.rpartition(".")
        if name not in scores:
            if self._was_chosen:
                raise InputError(f"it has no score named {name!r}, only: {listed(scores)}.")
            transcript.notes.append(f"There is no score named {name}, and so no reward")
            return
        score = fields.part(scores, name)
        value = score.get("value")
        if key and (not isinstance(value, dict) or key not in value):
            raise InputError(f"its score {name!r} has no part named {key!r}.")
        try:
            transcript.reward = _as_reward(fields.part(score, "value")[key] if key else value)
        except InputError:
            transcript.notes.append(
                f"The score {name} is not one number, so it is no reward. "
                "Choose another with --score NAME or --score NAME.PART"
            )
        if len(scores) > 1 and not self._was_chosen:
            transcript.notes.append(f"Of {listed(scores)}, the score {name} was read (see --score)")
        if transcript.answer is not None and not key:
            self._add_verdicts(transcript, fields.part(score, "metadata"))

    def _add_verdicts(self, transcript: Transcript, metadata: Record) -> None:
        """A scorer keeps what it likes in its metadata, so another shape there is no fault."""
        try:
            listing = fields.parts(metadata, fields.first_of(metadata, "verdicts", "criteria"))
            transcript.judge = fields.name(metadata, "judge") or self._grader
            transcript.verdicts = read_verdicts(listing)
        except InputError:
            transcript.notes.append("The score's criteria are not in the form of our verdicts")


def _conversation(sample: Record) -> Conversation:
    conversation = Conversation()
    for message in fields.parts(sample, "messages"):
        conversation.add(message)
    for step in conversation.steps:
        step.text = _attached(step.text, sample)
        step.input = {
            name: _attached(value, sample) if isinstance(value, str) else value
            for name, value in step.input.items()
        }
    for event in fields.parts(sample, "events"):
        if event.get("event") == "tool" and (call := conversation.calls.get(str(event.get("id")))):
            call.started_at = fields.moment(event, "timestamp")
            call.seconds = fields.number(event, "working_time")
    return conversation


def _attached(text: str, sample: Record) -> str:
    """Inspect keeps a long text once, and refers to it wherever it stands."""
    if "://" not in text:
        return text
    attachments = fields.part(sample, "attachments")
    return _ATTACHMENT.sub(lambda link: fields.text(attachments, link[1]) or link[0], text)


def _as_reward(value: Any) -> float | None:
    if isinstance(value, bool | str) and (word := str(value).upper()) in _WORDS:
        return _WORDS[word]
    return fields.number({"value": value}, "value")
