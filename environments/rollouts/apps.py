from adr_site.apps import AdrAppConfig


class RolloutsConfig(AdrAppConfig):
    default = True
    name = "environments.rollouts"
    housekeeping = ["environments.rollouts.keeping.close_idle_rollouts"]

    def ready(self) -> None:
        from environments.rollouts.keeping import scrub_rollouts
        from tasks_app.signals import task_redacted

        task_redacted.connect(scrub_rollouts)
