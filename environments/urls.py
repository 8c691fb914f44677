from django.urls import include, path

_PARTS = ("agent", "gaia2", "rollouts")

urlpatterns = [path("", include(f"environments.{part}.urls")) for part in _PARTS]
