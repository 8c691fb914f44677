from adr_site.apps import AdrAppConfig


class JobsConfig(AdrAppConfig):
    default = True
    name = "adr_site.jobs"
    housekeeping = ["adr_site.jobs.queue.recover_jobs"]
