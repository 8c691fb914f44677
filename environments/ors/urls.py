from django.urls import path, re_path

from environments.ors import listings, playing

_OF_AN_ENVIRONMENT = {
    "call": playing.call,
    "prompt": playing.prompt,
    "messages": playing.messages,
    "task_tools": playing.task_tools,
    "score_group": playing.score_group,
    "tools": listings.tools,
    "splits": listings.splits,
    "tasks": listings.tasks,
    "task_range": listings.tasks,
    "task": listings.task,
    "num_tasks": listings.num_tasks,
}
# Optional, and with an optional owner. The REST API's paths have the same shape, and are not ours.
_ENVIRONMENT = r"(?:(?!api/|static/)(?P<env>[^/]+(?:/[^/]+)?)/)?"

urlpatterns = [
    *(re_path(rf"^{_ENVIRONMENT}{name}\Z", view) for name, view in _OF_AN_ENVIRONMENT.items()),
    path("ping", playing.ping),
    path("create_session", playing.create_session),
    path("create", playing.create),
    path("delete", playing.delete),
    path("delete_session", playing.delete),
    path("health", listings.health),
    path("version", listings.version),
    path("list_environments", listings.list_environments),
    re_path(r"^v1/environments/[^/]*/(?P<env>[^/]+)/required-secrets\Z", listings.required_secrets),
]
