from adr_site.accounts.roles import Area
from adr_site.apps import AdrAppConfig, NavigationLink


class AccountsConfig(AdrAppConfig):
    default = True
    name = "adr_site.accounts"
    navigation = [NavigationLink("People", "people", Area.ADMIN, order=90)]
