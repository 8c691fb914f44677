from adr_site.apps import AdrAppConfig


class EnvironmentsConfig(AdrAppConfig):
    default = True
    name = "environments"
    housekeeping = ["environments.expiry.expire_sessions"]
