from django.urls import path, re_path

from environments.rollouts import agent_views

_ENVIRONMENT = r"^v1/environments/[^/]+/(?P<name>[^/]+)"

urlpatterns = [
    path("v1/rollouts", agent_views.upload),
    re_path(rf"{_ENVIRONMENT}\Z", agent_views.environment),
    re_path(rf"{_ENVIRONMENT}/variants\Z", agent_views.variants),
]
