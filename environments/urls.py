from django.urls import include, path

urlpatterns = [path("", include(f"environments.{part}.urls")) for part in ("agent", "rollouts")]
