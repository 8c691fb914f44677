from django.urls import path

from environments.agent import views

urlpatterns = [
    path("runs/start/", views.start, name="start-run"),
    path("runs/start/preview/", views.preview, name="start-run-preview"),
    path("runs/<int:run_id>/progress/", views.status, name="agent-run-status"),
    path("runs/<int:run_id>/cancel/", views.cancel, name="agent-run-cancel"),
    path("runs/<int:run_id>/resume/", views.resume, name="agent-run-resume"),
]
