from adr_site.apps import AdrAppConfig


class OperationsConfig(AdrAppConfig):
    default = True
    name = "operations"
