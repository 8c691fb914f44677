from django.urls import include, path

APPS_WITH_ROUTES = (
    "adr_site.accounts",
    "adr_site.jobs",
    "tasks_app",
    "review",
    "environments",
    "runs",
    "pipeline",
)

urlpatterns = [path("api/v1/", include(f"{app}.api_urls")) for app in APPS_WITH_ROUTES]
