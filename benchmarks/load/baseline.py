"""The same environment on the stock `openreward` server, in memory: baseline PORT.

It is built from the SDK's own parts, as the original is. It checks no token and stores nothing.
Where there was a choice, it takes the cheaper way: sessions share one OpenAI client for each key,
no call is redirected, and it logs no requests.
"""

import asyncio
import json
import logging
import sys
from datetime import UTC, datetime
from functools import cache
from typing import Any
from urllib.parse import unquote

from openai import AsyncOpenAI
from openreward.environments import Environment, Server, TextBlock, ToolOutput, terminal, tool
from openreward.tools.web import run_fetch, run_search
from openreward.toolsets._web_common import to_tool_output
from openreward.toolsets.backsearch import BackSearchToolset, WebFetchParams, WebSearchParams
from openreward.web_service import WebServiceConfig
from pydantic import BaseModel

from benchmarks.load.workload import task_records

_TASKS = {record["id"]: record for record in task_records()}
_SPECS = [
    {name: record[name] for name in ("id", "task_type", "question")} for record in _TASKS.values()
]
_INSTRUCTIONS = (
    "Decide whether what the criterion describes occurs in the answer. "
    'Reply with a JSON object: "reasoning", "quote" and "met".'
)
_VERDICT = {
    "type": "object",
    "properties": {
        "reasoning": {"type": "string"},
        "quote": {"type": "string"},
        "met": {"type": "boolean"},
    },
    "required": ["reasoning", "quote", "met"],
    "additionalProperties": False,
}


@cache
def _openai(api_key: str) -> AsyncOpenAI:
    return AsyncOpenAI(api_key=api_key)


class WebTools(BackSearchToolset):
    @tool(concurrent=True)
    async def web_search(self, params: WebSearchParams) -> ToolOutput:
        """Search the web as it stood on the cutoff date."""
        result = await run_search(
            query=params.query,
            as_of=self.as_of,
            allowed_domains=params.allowed_domains,
            blocked_domains=params.blocked_domains,
            config=self.env.web_config,
            include_snippets=True,
        )
        return to_tool_output(result, raise_on_fatal=True)

    @tool(concurrent=True)
    async def web_fetch(self, params: WebFetchParams) -> ToolOutput:
        """Read a page as it stood on or before the cutoff date."""
        for url in dict.fromkeys([params.url, unquote(params.url)]):
            result = await run_fetch(
                url=url, prompt=params.prompt, as_of=self.as_of, config=self.env.web_config
            )
            if result.ok:
                break
        return to_tool_output(result, raise_on_fatal=True)


class Answer(BaseModel):
    answer: str


class AnotherDeepResearch(Environment):
    toolsets = [WebTools]

    def __init__(self, task_spec: dict[str, Any], secrets: dict[str, str]) -> None:
        super().__init__(task_spec, secrets)
        self.task = _TASKS[task_spec["id"]]
        self.judge = _openai(secrets["openai_api_key"])
        self.web_config = WebServiceConfig.from_env(secrets)
        self.web_as_of = datetime.now(UTC).date().isoformat()

    @classmethod
    def list_splits(cls) -> list[str]:
        return ["train"]

    @classmethod
    async def list_tasks(cls, split: str) -> list[dict[str, Any]]:
        return _SPECS

    async def get_prompt(self) -> list[TextBlock]:
        return [TextBlock(text=f"{self.task['question']}\n\nResearch this, and then answer.")]

    @terminal
    @tool
    async def submit_answer(self, params: Answer) -> ToolOutput:
        """Grades the model's final message, and ends the episode."""
        rubric = self.task["rubric"]
        met = await asyncio.gather(*(self._is_met(params.answer, item) for item in rubric))
        earned = sum(item["points"] for item, is_met in zip(rubric, met, strict=True) if is_met)
        possible = sum(item["points"] for item in rubric if item["points"] > 0)
        reward = min(1.0, max(0.0, earned / possible))
        blocks = [TextBlock(text=f"Reward: {reward:.4f}")]
        return ToolOutput(blocks=blocks, reward=reward, finished=True)

    async def _is_met(self, answer: str, item: dict[str, Any]) -> bool:
        parts = {
            "question": self.task["question"],
            "answer": answer,
            "criterion": item["criterion"],
        }
        prompt = "".join(f"<{name}>\n{text}\n</{name}>\n\n" for name, text in parts.items())
        reply = await self.judge.chat.completions.create(
            model="gpt-6.1-terra",
            messages=[
                {"role": "system", "content": _INSTRUCTIONS},
                {"role": "user", "content": prompt},
            ],
            response_format={
                "type": "json_schema",
                "json_schema": {"name": "verdict", "strict": True, "schema": _VERDICT},
            },
        )
        return bool(json.loads(reply.choices[0].message.content or "")["met"])


if __name__ == "__main__":
    logging.disable(logging.INFO)
    Server([AnotherDeepResearch]).run("127.0.0.1", int(sys.argv[1]))
