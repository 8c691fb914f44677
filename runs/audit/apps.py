from adr_site.accounts.roles import Area
from adr_site.apps import AdrAppConfig, NavigationLink


class AuditConfig(AdrAppConfig):
    default = True
    name = "runs.audit"
    navigation = [NavigationLink("Audit", "audit", Area.RUNS, order=50)]
    job_kinds = ["runs.audit.labels.jobs.IMPORT", "runs.audit.labels.jobs.SCORE"]
