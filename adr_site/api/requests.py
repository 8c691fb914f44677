"""Refusing what a REST route would otherwise ignore.

A route takes what its OpenAPI description lists, and nothing else. To give it a query parameter,
describe one.
"""

import threading
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from functools import cache
from typing import TYPE_CHECKING, Any

from rest_framework import serializers
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.request import Request

from adr_site.errors import InputError
from adr_site.text import shorten

if TYPE_CHECKING:
    from rest_framework.views import APIView

Shape = Mapping[str, Any]

_LARGEST_INTEGER = 2**63 - 1
_FORMAT = {"enum": ["json"]}
# drf-spectacular loads its extensions on first use, which fails if two threads do it together.
_describing = threading.RLock()


class StrictNegotiation(DefaultContentNegotiation):
    """Negotiation is the one step that DRF takes for every view, the agents' included."""

    def select_renderer(
        self, request: Request, renderers: Iterable[Any], format_suffix: str | None = None
    ) -> Any:
        view = (request.parser_context or {})["view"]
        method = "GET" if request.method == "HEAD" else str(request.method)
        if method in view.allowed_methods and method != "OPTIONS":
            _check_request(request, view, method)
        return super().select_renderer(request, renderers, format_suffix)


def check_fields(field: Any, given: Any, path: str = "") -> None:
    """Refuse a name that the serializer lacks, at any depth. It would take a default instead."""
    if isinstance(field, serializers.Serializer) and isinstance(given, Mapping):
        for name, value in given.items():
            if name not in field.fields:
                taken = [other for other, inner in field.fields.items() if not inner.read_only]
                raise _unknown("field", name, taken, path)
            check_fields(field.fields[name], value, f"{path}{name}.")
    elif isinstance(field, serializers.ListSerializer) and isinstance(given, list):
        for index, value in enumerate(given):
            check_fields(field.child, value, f"{path}{index}.")


def _check_request(request: Request, view: "APIView", method: str) -> None:
    is_json = request.content_type.startswith("application/json")
    if not request.query_params and not is_json:
        return
    view_class: Any = type(view)
    shapes, takes_body = _described(view_class, method)
    unlisted: dict[str, Shape] = {name: {} for name in getattr(view, "unlisted_parameters", ())}
    unlisted.setdefault("format", _FORMAT)
    for name, values in request.query_params.lists():
        shape = (unlisted | shapes).get(name)
        if shape is None:
            raise _unknown("query parameter", name, shapes)
        for problem in _problems(shape, values):
            raise InputError(f"{name}: {problem}")
    if is_json and not takes_body and request.data:
        raise InputError(f"This route takes no body with {method}. Send it without one.")


@cache
def _described(view_class: Any, method: str) -> tuple[dict[str, Shape], bool]:
    """The shape of each query parameter, and whether there is a body."""
    from drf_spectacular.drainage import GENERATOR_STATS
    from drf_spectacular.generators import SchemaGenerator

    generator: Any = SchemaGenerator()  # type: ignore[no-untyped-call]
    with _describing, GENERATOR_STATS.silence():
        view = generator.create_view(view_class.as_view(), method)
        operation = view.schema.get_operation("/", "", "", method, generator.registry) or {}
    parameters = [one for one in operation.get("parameters", ()) if one["in"] == "query"]
    return {one["name"]: one["schema"] for one in parameters}, "requestBody" in operation


def _problems(shape: Shape, values: list[str]) -> Iterator[str]:
    if shape.get("type") == "array":
        return
    if len(values) > 1:
        yield "Give it once."
    # A form sends the fields that were left blank.
    if not (value := values[0]):
        return
    if "enum" in shape and value not in shape["enum"]:
        choices = ", ".join(choice for choice in shape["enum"] if choice)
        yield f"{shorten(value, 40)!r} is not one of {choices}."
    if shape.get("type") == "integer":
        least, most = shape.get("minimum", 0), shape.get("maximum", _LARGEST_INTEGER)
        try:
            is_in_range = least <= int(value) <= most
        except ValueError:
            is_in_range = False
        if not is_in_range:
            bounds = f"from {least} to {most}" if "maximum" in shape else f"of at least {least}"
            yield f"{shorten(value, 40)!r} is not a whole number {bounds}."


def _unknown(what: str, name: str, taken: Iterable[str], path: str = "") -> InputError:
    name, names = shorten(name, 40), sorted(taken)
    if close := get_close_matches(name.lower(), names, 1):
        advice = f"Did you mean {close[0]}?"
    else:
        advice = f"There are: {', '.join(names)}." if names else "This route takes none."
    return InputError(f"There is no {what} {path + name!r}. {advice}")
