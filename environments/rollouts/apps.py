from typing import Any

from adr_site.apps import AdrAppConfig


class RolloutsConfig(AdrAppConfig):
    default = True
    name = "environments.rollouts"
    housekeeping = [
        "environments.rollouts.pacing.catch_up",
        "environments.rollouts.receiving.close_idle_rollouts",
    ]

    def ready(self) -> None:
        from environments.sessions import episode_ended
        from tasks_app.signals import task_redacted

        episode_ended.connect(_join_waiting_uploads)
        task_redacted.connect(_refresh_digests)


# These two import late, or every command would load the importers and an HTTP client.
def _join_waiting_uploads(**sent: Any) -> None:
    from environments.rollouts.joining import join_waiting_uploads

    join_waiting_uploads(sent["session"])


def _refresh_digests(**sent: Any) -> None:
    from environments.rollouts.joining import refresh_digests

    refresh_digests(sent["task"])
