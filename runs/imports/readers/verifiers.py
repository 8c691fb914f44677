"""What verifiers saves: `traces.jsonl` from 0.4 on, and `results.jsonl` before that."""

import math
from collections.abc import Iterator
from typing import Any

from adr_site.errors import InputError
from runs.imports.readers import fields
from runs.imports.readers.chat import (
    Conversation,
    as_messages,
    last_reply,
    question_in,
    without_answer,
)
from runs.imports.readers.fields import Record
from runs.imports.readers.transcript import Entry, Transcript, entry_at


def is_traced(row: Record) -> bool:
    return "traces" in row


def is_legacy(row: Record) -> bool:
    return "prompt" in row and "completion" in row and "task_id" not in row


def read_traced(place: str, episode: Record) -> Iterator[Entry]:
    """Each agent of an episode has a trace and a reward. One that failed early has no trace."""
    try:
        traces = fields.parts(episode, "traces") or [{}]
    except InputError as error:
        yield Entry(place, problem=str(error))
        return
    for number, trace in enumerate(traces, 1):
        where = f"{place}, trace {number}" if len(traces) > 1 else place
        yield entry_at(where, _trace, episode, trace)


def read_legacy(row: Record, model: str) -> Transcript:
    """The row's own `answer` is the reference answer, and is not read."""
    prompt = as_messages(row, "prompt", "user")
    conversation = Conversation()
    for message in prompt:
        conversation.add(message)
    prompt_length = len(conversation.steps)
    for message in as_messages(row, "completion", "assistant"):
        conversation.add(message)

    answer = last_reply(conversation.steps[prompt_length:])
    info, usage = fields.part(row, "info"), fields.part(row, "token_usage")
    named = fields.name(info, fields.first_of(info, "task_id", "id"))
    task_id = named or fields.name(row, fields.first_of(row, "example_id", "id"))
    error = row.get("error")
    return Transcript(
        task_id=task_id,
        task_id_is_doubtful=not named and task_id.isdecimal(),
        question=question_in(prompt),
        answer=answer,
        steps=without_answer(conversation.steps, answer),
        reward=None if error else fields.number(row, "reward"),
        has_failed=bool(error),
        error=_cause(error) if isinstance(error, dict) else str(error or ""),
        details=_details(info),
        model=model,
        input_tokens=_rounded(fields.number(usage, "input_tokens")),
        output_tokens=_rounded(fields.number(usage, "output_tokens")),
        started_at=fields.moment(fields.part(row, "timing"), "start_time"),
        ended_at=fields.moment(fields.part(row, "timing", "scoring"), "end"),
    )


def _trace(episode: Record, trace: Record) -> Transcript:
    # Nodes form a tree, and are listed as they were made. All of its branches are shown.
    conversation = Conversation()
    for node in fields.parts(trace, "nodes"):
        conversation.add(fields.part(node, "message"), fields.moment(node, "timestamp"))

    task = fields.part(trace, "task", "data") or fields.part(episode, "task", "data")
    task_id = fields.name(task, fields.first_of(task, "task_id", "id", "name", "idx"))
    answer = fields.text(trace, "root_reply") or last_reply(conversation.steps)
    has_failed = not trace or False in (fields.flag(trace, "ok"), fields.flag(episode, "ok"))
    errors = fields.parts(trace, "errors") or fields.parts(episode, "errors")
    usages = [fields.part(call, "usage") for call in fields.parts(trace, "calls")]
    return Transcript(
        id=fields.name(trace, "id") or fields.name(episode, "id"),
        task_id=task_id,
        task_id_is_doubtful=task_id.isdecimal(),
        question=question_in(as_messages(task, "prompt", "user")),
        answer=answer,
        steps=without_answer(conversation.steps, answer),
        reward=None if has_failed else _reward(fields.part(trace, "rewards")),
        has_failed=has_failed,
        error=_cause(errors[-1]) if has_failed and errors else "",
        details=_details(fields.part(trace, "info")),
        model=fields.name(fields.part(trace, "agent", "config"), "model"),
        # Its prompt_tokens leave out what was read from the cache.
        input_tokens=fields.total(usages, "prompt_tokens", "cached_input_tokens"),
        output_tokens=fields.total(usages, "completion_tokens"),
        started_at=fields.moment(fields.part(trace, "timing"), "start"),
        ended_at=fields.moment(fields.part(trace, "timing", "agent"), "end"),
    )


def _details(info: Record) -> dict[str, Any]:
    """What are-gaia2 adds: a scenario's verdicts and time line. Its log is only for replays."""
    found = info.get("gaia2")
    if not isinstance(found, dict):
        return {}
    result = {name: value for name, value in found.items() if name not in ("log", "settings")}
    return {"result": result, "settings": found.get("settings", {})}


def _reward(rewards: Record) -> float | None:
    """The weighted sum, as verifiers makes it, unless a part of it is missing."""
    terms = []
    for name in rewards:
        reward = fields.part(rewards, name)
        score, weight = fields.number(reward, "score"), fields.number(reward, "weight")
        if score is None:
            return None
        terms.append(score * (1 if weight is None else weight))
    return fields.number({"reward": math.fsum(terms)}, "reward") if terms else None


def _cause(error: Record) -> str:
    kind = fields.text(error, fields.first_of(error, "type", "error"))
    return ": ".join(filter(None, [kind, fields.text(error, "message")]))


def _rounded(tokens: float | None) -> int | None:
    return None if tokens is None else max(0, round(tokens))
