"""Commands, flags, routes and the names that stored data holds stay as they are.

To add to public_names.txt, paste the lines that the failing test prints.
"""

import re
from pathlib import Path

from django.apps import apps
from django.core.management import BaseCommand, get_commands, load_command_class
from django.urls import URLResolver, get_resolver
from drf_spectacular.generators import SchemaGenerator

from adr_site.api.reference import SchemaView
from adr_site.apps import our_apps
from adr_site.cli import COMMANDS_BY_JOB
from adr_site.jobs.kinds import all_kinds

PINNED = Path(__file__).with_name("public_names.txt")


def commands():
    djangos = BaseCommand().create_parser("adr", "")._option_string_actions.keys()
    for name in (name for job in COMMANDS_BY_JOB.values() for name in job):
        parser = load_command_class(get_commands()[name], name).create_parser("adr", name)
        yield f"command {name}"
        yield from (f"command {name} {flag}" for flag in parser._option_string_actions - djangos)


def routes(resolver, prefix=""):
    for entry in resolver.url_patterns:
        path = prefix + str(entry.pattern)
        if isinstance(entry, URLResolver):
            yield from routes(entry, path)
        else:
            yield "route /" + re.sub(r"<[^>]+>", "*", path)


def operations():
    schema = SchemaGenerator(urlconf=SchemaView.urlconf).get_schema(public=True)
    for path, methods in schema["paths"].items():
        for method, operation in methods.items():
            name = f"rest {method.upper()} " + re.sub(r"\{\w+\}", "*", path)
            yield name
            given = operation.get("parameters", [])
            yield from (f"{name} {one['name']}" for one in given if one["in"] != "path")


def stored_names():
    labels = {app.label for app in our_apps()}
    yield from (f"job {kind.name}" for kind in all_kinds())
    for model in apps.get_models():
        if model._meta.app_label in labels:
            yield f"table {model._meta.label_lower}"


def test_nothing_public_is_lost_and_what_is_new_is_listed():
    now = {*commands(), *operations(), *stored_names()}
    now |= {*routes(get_resolver()), *routes(get_resolver("environments.agent_urls"))}
    pinned = set(PINNED.read_text().splitlines())
    assert not pinned - now
    assert not now - pinned, "\n".join(sorted(now - pinned))
