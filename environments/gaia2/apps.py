from adr_site.accounts.roles import Area
from adr_site.apps import AdrAppConfig, NavigationLink


class Gaia2Config(AdrAppConfig):
    default = True
    name = "environments.gaia2"
    navigation = [NavigationLink("Gaia2", "gaia2-splits", Area.RUNS, order=55)]
