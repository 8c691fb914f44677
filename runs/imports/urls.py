from django.urls import path

from runs.imports import views

urlpatterns = [path("runs/import/", views.import_page, name="import-run")]
