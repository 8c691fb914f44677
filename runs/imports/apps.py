from adr_site.apps import AdrAppConfig


class ImportsConfig(AdrAppConfig):
    default = True
    name = "runs.imports"
    label = "run_imports"
    housekeeping = ["runs.imports.staging.sweep_a_little"]
    job_kinds = ["runs.imports.jobs.IMPORT_RUN"]
