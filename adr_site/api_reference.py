"""The OpenAPI description and the page that browses it."""

from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import include, path
from drf_spectacular.renderers import OpenApiJsonRenderer2
from drf_spectacular.views import SpectacularAPIView
from rest_framework.permissions import IsAuthenticated

from adr_site.api import ErrorSerializer

# Agent routes have a URLconf of their own, and the description covers both.
urlpatterns = [
    path("", include(name)) for name in ("adr_site.api_urls", settings.ADR_AGENT_URLCONF)
]


class SchemaView(SpectacularAPIView):
    urlconf = __name__
    permission_classes = [IsAuthenticated]
    renderer_classes = [OpenApiJsonRenderer2]


def describe_errors(result: dict[str, Any], **context: Any) -> dict[str, Any]:
    """Any route may refuse a request, and all do so in one shape."""
    fields = dict(ErrorSerializer().fields.items())
    properties = {
        name: {"type": "string", "description": fields[name].help_text} for name in fields
    }
    shape = {"type": "object", "properties": properties, "required": list(fields)}
    result["components"]["schemas"].setdefault("Error", shape)
    content = {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}}
    meanings = {"4XX": "The request was refused.", "503": "Something that it needs is away."}
    for operations in result["paths"].values():
        for operation in operations.values():
            for status, meaning in meanings.items():
                operation["responses"].setdefault(
                    status, {"description": meaning, "content": content}
                )
    return result


def allow_any_value(result: dict[str, Any], **context: Any) -> dict[str, Any]:
    """A nullable JSON field comes out as "exactly one of anything and null", which null fails."""
    for shape in result["components"]["schemas"].values():
        for field in shape.get("properties", {}).values():
            if {} in field.get("oneOf", ()):
                del field["oneOf"]
    return result


def reference(request: HttpRequest) -> HttpResponse:
    return render(request, "api_reference.html")
