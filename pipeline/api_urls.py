from django.urls import include, path

urlpatterns = [path("", include(f"pipeline.{part}.api_urls")) for part in ("exports", "rubrics")]
