from django.urls import include, path

urlpatterns = [path("", include(f"runs.{part}.api_urls")) for part in ("imports", "audit")]
