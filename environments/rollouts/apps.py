from adr_site.apps import AdrAppConfig


class RolloutsConfig(AdrAppConfig):
    default = True
    name = "environments.rollouts"
    housekeeping = [
        "environments.rollouts.pacing.catch_up",
        "environments.rollouts.receiving.close_idle_rollouts",
    ]

    def ready(self) -> None:
        from environments.rollouts.joining import join_waiting_uploads, refresh_digests
        from environments.sessions import episode_ended
        from tasks_app.signals import task_redacted

        episode_ended.connect(join_waiting_uploads)
        task_redacted.connect(refresh_digests)
