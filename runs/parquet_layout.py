"""Episode records as parquet columns."""

import json
from typing import Any

from adr_site.files.writing import Record


def parquet_record(record: Record) -> Record:
    """A call's input and an episode's details have no fixed shape, so they are JSON text."""
    steps = [
        step | {"input": json.dumps(step["input"], ensure_ascii=False)} if "input" in step else step
        for step in record["steps"]
    ]
    details = record["details"] and json.dumps(record["details"], ensure_ascii=False)
    return record | {"steps": steps, "details": details}


def episode_schema() -> Any:
    import pyarrow as pa

    def columns(kind: Any, names: str) -> dict[str, Any]:
        return dict.fromkeys(names.split(), kind)

    text, real, whole, flag = pa.string(), pa.float64(), pa.int64(), pa.bool_()
    step = columns(text, "type name input state error text started_at") | {"seconds": real}
    verdict = (
        columns(text, "id criterion reasoning quote correction_note")
        | columns(flag, "met corrected_met")
        | columns(whole, "input_tokens cached_tokens output_tokens")
        | {"points": real}
    )
    return pa.schema(
        columns(text, "id run task_id status")
        | columns(real, "reward paid_reward corrected_reward claimed_reward")
        | columns(flag, "reward_is_claimed is_cancelled counts_as_zero")
        | columns(text, "paid_judge claimed_judge")
        | columns(text, "judge prompt_version model task_type release archive cutoff")
        | columns(whole, "task_version graded_version training_step input_tokens output_tokens")
        | columns(text, "started_at ended_at error question answer details")
        | {"steps": pa.list_(pa.struct(step)), "verdicts": pa.list_(pa.struct(verdict))}
    )
