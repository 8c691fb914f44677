from adr_site.apps import AdrAppConfig


class AgentConfig(AdrAppConfig):
    default = True
    name = "environments.agent"
    job_kinds = ["environments.agent.jobs.RUN_AGENT"]

    def ready(self) -> None:
        from environments.agent.attempts import set_aside_if_expired
        from environments.sessions import episode_ended

        episode_ended.connect(set_aside_if_expired)
