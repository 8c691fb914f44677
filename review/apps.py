from adr_site.accounts.roles import Area
from adr_site.apps import AdrAppConfig, NavigationLink


class ReviewConfig(AdrAppConfig):
    default = True
    name = "review"
    navigation = [
        NavigationLink("Review", "review", Area.TASKS, order=10),
        NavigationLink("Progress", "review-progress", Area.TASKS, order=25),
    ]
