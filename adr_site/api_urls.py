from django.urls import include, path

urlpatterns = [
    path("api/v1/", include(f"{app}.api_urls"))
    for app in ("adr_site.accounts", "adr_site.jobs", "tasks_app", "review", "runs", "pipeline")
]
