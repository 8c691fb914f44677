"""The routes behind adr_site.agent_gateway. Every view here is async and checks its caller."""

from django.urls import include, path

urlpatterns = [
    path("api/v1/", include("environments.rest.urls")),
    path("", include("environments.ors.urls")),
    path("", include("environments.rollouts.agent_urls")),
]
