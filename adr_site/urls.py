"""Pages end in a slash and agent routes never do, which keeps the two apart at the site's root."""

from django.urls import include, path

from adr_site import api_reference
from adr_site.api_urls import APPS_WITH_ROUTES

urlpatterns = [
    path("api/", api_reference.reference, name="api-reference"),
    path("api/v1/schema", api_reference.SchemaView.as_view(), name="api-schema"),
    path("", include("adr_site.api_urls")),
    *(path("", include(f"{app}.urls")) for app in (*APPS_WITH_ROUTES, "operations")),
]

handler400 = "adr_site.error_pages.bad_request"
handler404 = "adr_site.error_pages.not_found"
handler500 = "adr_site.error_pages.server_error"
