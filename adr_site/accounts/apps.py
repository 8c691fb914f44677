from adr_site.apps import AdrAppConfig


class AccountsConfig(AdrAppConfig):
    default = True
    name = "adr_site.accounts"
