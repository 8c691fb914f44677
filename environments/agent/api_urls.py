from django.urls import path

from environments.agent import api

urlpatterns = [
    path("agent-runs", api.StartView.as_view()),
    path("agent-runs/<int:run_id>", api.StatusView.as_view(), name="api-agent-run"),
    path("agent-runs/<int:run_id>/cancel", api.CancelView.as_view()),
    path("agent-runs/<int:run_id>/resume", api.ResumeView.as_view()),
]
