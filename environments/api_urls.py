from django.urls import include, path

urlpatterns = [path("", include(f"environments.{part}.api_urls")) for part in ("agent", "gaia2")]
