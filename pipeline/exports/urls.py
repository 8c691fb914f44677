from django.urls import path

from pipeline.exports import views

urlpatterns = [
    path("imports/", views.imports, name="imports"),
    path("imports/<uuid:job_id>/confirm/", views.confirm, name="import-confirm"),
    path("imports/<int:import_id>/", views.screen, name="screening"),
    path("imports/<int:import_id>/share/", views.share, name="screening-share"),
    path("imports/<int:import_id>/discard/", views.discard, name="screening-discard"),
]
