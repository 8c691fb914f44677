from django.urls import include, path

from environments.agent import api as agent_api
from environments.agent import views as agent
from environments.gaia2 import api as gaia2_api
from environments.gaia2 import views as gaia2
from environments.rollouts import views as rollouts

api_routes = [
    path("agent-runs", agent_api.StartView.as_view()),
    path("agent-runs/<int:run_id>", agent_api.StatusView.as_view(), name="api-agent-run"),
    path("agent-runs/<int:run_id>/cancel", agent_api.CancelView.as_view()),
    path("agent-runs/<int:run_id>/resume", agent_api.ResumeView.as_view()),
    path("gaia2/splits", gaia2_api.SplitListView.as_view()),
    path("gaia2/splits/<path:name>", gaia2_api.SplitView.as_view()),
]

urlpatterns = [
    path("api/v1/", include(api_routes)),
    path("runs/start/", agent.start, name="start-run"),
    path("runs/start/preview/", agent.preview, name="start-run-preview"),
    path("runs/<int:run_id>/progress/", agent.status, name="agent-run-status"),
    path("runs/<int:run_id>/cancel/", agent.cancel, name="agent-run-cancel"),
    path("runs/<int:run_id>/resume/", agent.resume, name="agent-run-resume"),
    path("scenarios/", gaia2.split_list, name="gaia2-splits"),
    path("scenarios/new-split/", gaia2.new_split, name="gaia2-new-split"),
    path("scenarios/splits/<path:name>/", gaia2.edit_split, name="gaia2-split"),
    path("rollout/<event_id>/", rollouts.rollout, name="rollout"),
]
