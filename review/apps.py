from adr_site.accounts.roles import Area
from adr_site.apps import AdrAppConfig, NavigationLink
from tasks_app.signals import task_redacted


class ReviewConfig(AdrAppConfig):
    default = True
    name = "review"
    navigation = [
        NavigationLink("Review", "review", Area.TASKS, order=10),
        NavigationLink("Progress", "review-progress", Area.TASKS, order=25),
    ]

    def ready(self) -> None:
        from review.drafts import scrub_copies

        task_redacted.connect(scrub_copies)
