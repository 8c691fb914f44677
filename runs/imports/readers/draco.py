"""The agent runs that were published with DRACO's reports. They list calls without results."""

from runs.imports.readers import fields
from runs.imports.readers.chat import MAX_ERROR_CODE_LENGTH
from runs.imports.readers.fields import Record
from runs.imports.readers.transcript import Transcript, Turn


def is_replay(row: Record) -> bool:
    return str(row.get("schema")).startswith("trustedrouter.fusion_draco.replay.")


def read_replay(row: Record) -> Transcript:
    final = fields.part(row, "final")
    return Transcript(
        task_id=fields.name(row, "task_id"),
        question=fields.text(fields.part(row, "task"), "problem"),
        answer=fields.text(final, "content") or None,
        steps=[_call(call) for call in fields.parts(fields.part(row, "agentic"), "tools")],
        has_failed=row.get("status") == "failed",
        error=fields.text(row, "error"),
        model=fields.name(final, "model"),
        input_tokens=fields.count(final, "input_tokens"),
        output_tokens=fields.count(final, "output_tokens"),
    )


def _call(call: Record) -> Turn:
    error = fields.text(call, "error")[:MAX_ERROR_CODE_LENGTH]
    return Turn(
        kind="call",
        name=fields.name(call, "name"),
        input=fields.free_object(call.get("args")),
        state="error" if error else "ok",
        error_code=error,
    )
