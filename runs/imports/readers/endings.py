"""How a rollout ended, and which of its words are its answer."""

import re
from collections.abc import Sequence

from adr_site.text import shorten
from grading.core.reasoning import split_reasoning
from runs.imports.readers.transcript import Transcript, Turn

# A harness may put its server's name in front of a tool's.
_FOR_ANSWERS = re.compile(r"(?:submit_answer|final_answer|submit_report)\Z")
# These may as well send a form or end a job, so their input must be called `answer`.
_PERHAPS_FOR_ANSWERS = ("submit", "finish", "answer")
# How our own environment accepts an answer, after which it takes no other.
_PAID = "Reward: "


def submitted_text(call: Turn) -> str | None:
    """The answer in a call, if it is to a submit tool."""
    if call.kind not in ("call", "answer"):
        return None
    if _FOR_ANSWERS.search(call.name):
        # Arguments that were not valid JSON are kept whole under this name.
        given = [value for name, value in call.input.items() if name != "arguments"]
        value = call.input.get("answer", given[0] if len(given) == 1 else None)
    else:
        value = call.input.get("answer") if call.name in _PERHAPS_FOR_ANSWERS else None
    return str(value) if type(value) in (str, int, float) else None


def submitted_answer(steps: Sequence[Turn]) -> str | None:
    """Of several tries, the one that counted. One that the tool refused never did."""
    tries = [step for step in steps if submitted_text(step) is not None]
    taken = [step for step in tries if step.state == "ok"]
    paid = [step for step in taken if step.text.startswith(_PAID)]
    counted = paid or taken[-1:] or [step for step in tries if step.state in ("pending", "outage")]
    return submitted_text(counted[0]) if counted else None


def without_answer(steps: Sequence[Turn], answer: str | None) -> list[Turn]:
    """The answer is shown apart, so the message that holds it is left out."""
    wanted = (answer or "").strip()
    holders = [step for step in steps if step.kind == "assistant" and step.text.strip() == wanted]
    return [step for step in steps if not holders or step is not holders[-1]]


def end_with_answer(transcript: Transcript, text: str | None) -> None:
    """Inline reasoning becomes a step. A text that holds nothing else is no answer."""
    reasoning, answer = split_reasoning(text or "")
    _keep_as_step(transcript, "reasoning", reasoning)
    transcript.answer = answer if answer.strip() else None
    transcript.steps = without_answer(transcript.steps, transcript.answer)
    if reasoning and transcript.verdicts:
        # So that a regrade asks again, even of the same judge.
        transcript.prompt_version = ""
        transcript.notes.append(
            "The answer's inline reasoning became a step, but its verdicts may rest on it. Regrade"
        )


def end_cut_short(transcript: Transcript, cause: str, last_words: str | None = None) -> None:
    """What the model said last, before something stopped it, is only a step."""
    for kind, text in zip(
        ("reasoning", "assistant"), split_reasoning(last_words or ""), strict=True
    ):
        _keep_as_step(transcript, kind, text)
    transcript.answer = None
    transcript.error = transcript.error or f"It stopped before it answered ({shorten(cause, 60)})."


def _keep_as_step(transcript: Transcript, kind: str, text: str) -> None:
    kept = (step.text.strip() for step in transcript.steps if step.kind == kind)
    if text.strip() and text.strip() not in kept:
        transcript.steps.append(Turn(kind, text))
