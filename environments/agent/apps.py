from adr_site.apps import AdrAppConfig


class AgentConfig(AdrAppConfig):
    default = True
    name = "environments.agent"
    job_kinds = ["environments.agent.jobs.RUN_AGENT"]
