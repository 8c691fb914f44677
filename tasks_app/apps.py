from adr_site.accounts.roles import Area
from adr_site.apps import AdrAppConfig, NavigationLink


class TasksConfig(AdrAppConfig):
    default = True
    name = "tasks_app"
    housekeeping = ["tasks_app.redaction.redacting.finish_older_redactions"]
    navigation = [
        NavigationLink("Tasks", "task-list", Area.TASKS, order=20),
        NavigationLink("Releases", "release-list", Area.TASKS, order=30),
    ]

    def ready(self) -> None:
        from adr_site.jobs.queue import job_ended
        from tasks_app.redaction.places import scrub_ended_job

        job_ended.connect(scrub_ended_job)
