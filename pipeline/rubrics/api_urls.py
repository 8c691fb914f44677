from django.urls import path

from pipeline.rubrics import api

urlpatterns = [
    path("rubrics/generate", api.GenerateView.as_view(), name="api-rubrics-generate"),
    path("rubrics/check", api.CheckView.as_view(), name="api-rubrics-check"),
    path("rubrics/results", api.ResultsView.as_view(), name="api-rubrics-results"),
]
