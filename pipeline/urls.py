from django.urls import include, path

urlpatterns = [path("", include(f"pipeline.{part}.urls")) for part in ("exports", "rubrics")]
