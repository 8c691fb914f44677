"""The OpenAPI description and the page that browses it."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import URLResolver
from django.urls.resolvers import RoutePattern
from drf_spectacular.renderers import OpenApiJsonRenderer2
from drf_spectacular.views import SpectacularAPIView
from rest_framework.permissions import IsAuthenticated

# Agent routes have a URLconf of their own, and the description covers both. `include` would
# import them now, and the root one imports this module.
urlpatterns = [
    URLResolver(RoutePattern(""), name)
    for name in (settings.ROOT_URLCONF, settings.ADR_AGENT_URLCONF)
]


class SchemaView(SpectacularAPIView):
    urlconf = __name__
    permission_classes = [IsAuthenticated]
    renderer_classes = [OpenApiJsonRenderer2]


def reference(request: HttpRequest) -> HttpResponse:
    return render(request, "api_reference.html")
