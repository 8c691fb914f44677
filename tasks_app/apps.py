from adr_site.accounts.roles import Area
from adr_site.apps import AdrAppConfig, NavigationLink


class TasksConfig(AdrAppConfig):
    default = True
    name = "tasks_app"
    navigation = [
        NavigationLink("Tasks", "task-list", Area.TASKS, order=20),
        NavigationLink("Releases", "release-list", Area.TASKS, order=30),
    ]
