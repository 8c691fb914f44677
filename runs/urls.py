from django.urls import include, path

urlpatterns = [path("", include(f"runs.{part}.urls")) for part in ("imports", "audit")]
