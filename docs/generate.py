"""Writes commands.md from the commands' parsers, and api.md from the API's schema: make docs."""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import django
from django.core.management import get_commands, load_command_class

from adr_site.cli import COMMANDS_BY_JOB

NOTICE = "`make docs` generates this page."


def commands() -> Iterator[str]:
    yield f"# Commands\n\nRun each as `adr COMMAND`. {NOTICE}"
    for job, names in COMMANDS_BY_JOB.items():
        yield f"\n## {job}"
        for name in names:
            parser = load_command_class(get_commands()[name], name).create_parser("adr", name)
            yield f"\n### {name}\n\n{parser.description}"
            if lines := [
                _argument(action)
                for action in parser._actions
                if action.dest != "help" and action.help != argparse.SUPPRESS
            ]:
                yield "\n" + "\n".join(lines)


def _argument(action: argparse.Action) -> str:
    value = "|".join(action.choices) if action.choices else action.metavar or action.dest.upper()
    usage = f"{', '.join(action.option_strings)} {'' if action.nargs == 0 else value}".strip()
    meaning = (action.help or "") % vars(action)
    if action.option_strings and action.required:
        meaning += " (required)"
    elif action.default and "default" not in meaning:
        meaning += f" (default: {action.default})"
    return f"- `{usage}` {meaning.strip()}".strip()


def api() -> Iterator[str]:
    # It reads the settings as it is imported.
    from drf_spectacular.generators import SchemaGenerator

    from adr_site.api.reference import SchemaView

    schema = SchemaGenerator(urlconf=SchemaView.urlconf).get_schema(public=True)
    yield (
        f"# REST API\n\nRoutes are under `/api/v1/`. {schema['info']['description']} A query "
        "parameter or field that a route does not know gets 400. Required fields are in bold, and "
        f"`/api/` on a running server describes every field and reply. {NOTICE}"
    )
    for section in (tag["name"] for tag in schema["tags"]):
        yield f"\n## {section.capitalize()}\n\n| Route | Does | Takes |\n|---|---|---|"
        for address, methods in schema["paths"].items():
            for method, operation in methods.items():
                if section in operation["tags"]:
                    route = f"{method.upper()} {address.removeprefix('/api/v1/')}"
                    takes = ", ".join(_inputs(operation, schema["components"]["schemas"]))
                    yield f"| `{route}` | {operation['summary']} | {takes} |"


def _inputs(operation: dict[str, Any], components: dict[str, Any]) -> Iterator[str]:
    for parameter in operation.get("parameters", []):
        if parameter["in"] != "path":
            yield f"`?{parameter['name']}`" if parameter["in"] == "query" else parameter["name"]
    for content in list(operation.get("requestBody", {}).get("content", {}).values())[:1]:
        body = components.get(content["schema"].get("$ref", "").split("/")[-1], content["schema"])
        for name, field in body.get("properties", {}).items():
            if not field.get("readOnly"):
                yield f"**`{name}`**" if name in body.get("required", []) else f"`{name}`"


def pages() -> dict[Path, str]:
    return {
        Path(__file__).with_name(f"{page.__name__}.md"): "\n".join(page()) + "\n"
        for page in (commands, api)
    }


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "adr_site.settings"
    django.setup()
    for page, text in pages().items():
        page.write_text(text, encoding="utf-8")
