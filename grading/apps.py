from adr_site.apps import AdrAppConfig


class GradingConfig(AdrAppConfig):
    default = True
    name = "grading"
