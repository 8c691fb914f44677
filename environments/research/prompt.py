"""The research environment as an agent sees it: the prompt and the tools."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from environments.base import TERMINAL_TOOL
from environments.inputs import Input
from environments.research.archives.base import HITS, PAGE_LENGTH, Archive
from environments.research.web_tools import (
    FetchInput,
    SearchInput,
    ToolResult,
    web_fetch,
    web_search,
)
from runs.episodes import FETCH, SEARCH
from runs.models import Episode

# Where the prompt goes on from the question.
AFTER_THE_QUESTION = "\n\nResearch this with "
_WHAT_IS_EXPECTED = {
    "search": "Give a direct answer, supported by the sources that you found.",
    "research": "Write a comprehensive, well-structured report, and cite your sources.",
}


@dataclass(frozen=True)
class Tool:
    description: str
    input: type[Input]
    run: Callable[[Archive, Any], Awaitable[ToolResult]]


TOOLS = {
    SEARCH: Tool(
        f"Search the web as it stood on the cutoff date. Returns up to {HITS} hits, each with a "
        "title, a URL and a snippet. allowed_domains and blocked_domains cannot be used together.",
        SearchInput,
        web_search,
    ),
    FETCH: Tool(
        "Read a public web page as it stood on or before the cutoff date. Returns its text, up to "
        f"{PAGE_LENGTH:,} characters. A redirect to another host is reported, not followed.",
        FetchInput,
        web_fetch,
    ),
}


@cache
def tool_list() -> dict[str, Any]:
    """The terminal tool is for the harness to call, so it is not among the model's tools."""
    tools = [
        {
            "name": name,
            "description": tool.description,
            "input_schema": tool.input.model_json_schema(),
        }
        for name, tool in TOOLS.items()
    ]
    terminal = {
        "name": TERMINAL_TOOL,
        "arg": "answer",
        "description": "Grades the model's final message, and ends the episode.",
    }
    return {"tools": tools, "terminal_tool": terminal}


def prompt(episode: Episode) -> str:
    assert episode.version is not None
    return (
        f"{episode.version.question}{AFTER_THE_QUESTION}"
        f"{SEARCH} and {FETCH}, which show the web as it stood on "
        f"{episode.cutoff}. {_WHAT_IS_EXPECTED[episode.task_type]} When you are done, reply with "
        "your whole answer as an ordinary message, with no tool call."
    )
