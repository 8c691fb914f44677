"""Pages end in a slash and agent routes never do, which keeps the two apart at the site's root."""

from django.urls import include, path

from adr_site.api import reference as api_reference

_APPS = (
    "adr_site.accounts",
    "adr_site.jobs",
    "tasks_app",
    "review",
    "environments",
    "runs",
    "pipeline",
    "operations",
)

urlpatterns = [
    path("api/", api_reference.reference, name="api-reference"),
    path("api/v1/schema", api_reference.SchemaView.as_view(), name="api-schema"),
    *(path("", include(f"{app}.urls")) for app in _APPS),
]

handler400 = "adr_site.web.error_pages.bad_request"
handler404 = "adr_site.web.error_pages.not_found"
handler500 = "adr_site.web.error_pages.server_error"
