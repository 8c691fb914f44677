from django.urls import include, path

urlpatterns = [path("", include("environments.agent.api_urls"))]
