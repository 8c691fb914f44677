from django.urls import path

from runs.imports import api

urlpatterns = [path("run-imports", api.RunImportView.as_view(), name="api-run-imports")]
