from django.urls import path

from adr_site.accounts import api

urlpatterns = [path("me", api.MeView.as_view(), name="api-me")]
