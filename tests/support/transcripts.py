"""Files of transcripts, as we and other tools write them."""

import json
import struct
import zlib

import zstandard

from tests.support.tasks import RUBRIC, task_record

QUESTION = task_record()["question"]
OPENED, BUILDER, SPAN, BLUNDER = (item["criterion"] for item in RUBRIC)


def verdicts(*met, rubric=RUBRIC):
    pairs = zip(rubric, met, strict=False)
    return [{"criterion": item["criterion"], "met": value} for item, value in pairs]


def episode_record(**fields):
    return {"task_id": "bridge", "answer": "It opened in 1931.", **fields}


def inspect_sample(id="bridge", epoch=1, value=0.5, **fields):
    call = {"id": "call-1", "function": "web_fetch", "arguments": {"url": "https://a.example"}}
    thought = {"type": "reasoning", "reasoning": "Look it up."}
    tool_event = {"event": "tool", "id": "call-1", "timestamp": "2026-01-02T03:04:06+00:00"}
    return {
        "id": id,
        "epoch": epoch,
        "uuid": f"{id}-{epoch}",
        "input": QUESTION,
        "messages": [
            {"role": "user", "content": QUESTION},
            {"role": "assistant", "content": [thought], "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "call-1", "content": "attachment://abc123"},
            {"role": "assistant", "content": [{"type": "text", "text": "In 1931."}]},
        ],
        "output": {"completion": "In 1931."},
        "scores": {"rubric": {"value": value}},
        "events": [tool_event | {"working_time": 0.25}],
        "attachments": {"abc123": "The bridge opened in 1931."},
        "model_usage": {
            "test/agent": {"input_tokens": 10, "input_tokens_cache_read": 5, "output_tokens": 3},
            "test/grader": {"input_tokens": 900, "output_tokens": 900},
        },
        "started_at": "2026-01-02T03:04:05+00:00",
        "completed_at": "2026-01-02T03:04:09+00:00",
        **fields,
    }


INSPECT_HEADER = {"version": 2, "eval": {"model": "test/agent", "scorers": [{"name": "rubric"}]}}


def write_inspect_json(path, samples):
    path.write_text(json.dumps(INSPECT_HEADER | {"samples": samples}, indent=2))
    return path


def eval_members(samples, header="header.json"):
    named = [(f"samples/{one['id']}_epoch_{one['epoch']}.json", one) for one in samples]
    return [(name, json.dumps(one).encode()) for name, one in [*named, (header, INSPECT_HEADER)]]


def write_zstd_zip(path, members):
    """Each member is in two frames, as Inspect writes large ones."""
    body, directory = b"", b""
    for name, data in members:
        packed = zstandard.compress(data[:50]) + zstandard.compress(data[50:])
        sizes = (zlib.crc32(data), len(packed), len(data), len(name), 0)
        shared = struct.pack("<5H3I2H", 63, 0, 93, 0, 33, *sizes)
        place = struct.pack("<3H2I", 0, 0, 0, 0, len(body))
        directory += b"PK\1\2\x3f\0" + shared + place + name.encode()
        body += b"PK\3\4" + shared + name.encode() + packed
    totals = struct.pack("<4H2IH", 0, 0, len(members), len(members), len(directory), len(body), 0)
    path.write_bytes(body + directory + b"PK\5\6" + totals)
    return path


def verifiers_episode(**trace):
    call = {"id": "c0", "name": "web_search", "arguments": '{"query": "Kessel"}'}
    messages = [
        {"role": "user", "content": QUESTION},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c0", "content": "Error [rate-limit]: Slow down."},
        {"role": "assistant", "content": "In 1931.", "reasoning_content": "I recall it."},
    ]
    usage = {"prompt_tokens": 600, "cached_input_tokens": 400, "completion_tokens": 50}
    defaults = {
        "id": "trace-1",
        "task": {"data": {"idx": 0, "id": "bridge", "prompt": QUESTION}},
        "agent": {"config": {"model": "test/agent"}},
        "nodes": [{"message": one, "timestamp": 1.8e9 + at} for at, one in enumerate(messages)],
        "calls": [{"usage": usage}, {"usage": usage}],
        "rewards": {"right": {"score": 1, "weight": 0.5}, "brief": {"score": 0.5, "weight": 0.5}},
        "ok": True,
    }
    return {"id": "episode-1", "ok": True, "errors": [], "traces": [defaults | trace]}


def verifiers_result(**fields):
    call = {"id": "c0", "function": {"name": "web_search", "arguments": '{"query": "Kessel"}'}}
    return {
        "example_id": 0,
        "prompt": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": QUESTION},
        ],
        "completion": [
            {"role": "assistant", "content": None, "tool_calls": [json.dumps(call)]},
            {"role": "tool", "tool_call_id": "c0", "content": "Opened in 1931."},
            {"role": "assistant", "content": "In 1931."},
        ],
        "answer": "The reference answer.",
        "reward": 0.25,
        "token_usage": {"input_tokens": 100.0, "output_tokens": 20.0},
        **fields,
    }
