from adr_site.apps import AdrAppConfig


class GradingConfig(AdrAppConfig):
    default = True
    name = "grading"

    def ready(self) -> None:
        from grading.redaction import scrub_grades
        from tasks_app.signals import task_redacted

        task_redacted.connect(scrub_grades)
