"""Where review keeps a task's words."""

from collections.abc import Iterator

from django.db.models import Q

from review.adjudication import visible_reviews
from review.editor.edits import scrubbed
from review.models import Review
from tasks_app.redaction.places import Place, Subject, as_texts


def find_places(subject: Subject) -> Iterator[Place]:
    if (task := subject.task) is None:
        return
    yield Place(
        "a review",
        Review.objects.filter(round__task=task),
        as_texts("reason") | {"edits": scrubbed},
        shown_to=lambda user: Q(pk__in=visible_reviews(task, user).values("pk")),
        is_original=True,
    )
    yield Place(
        "a draft",
        task.drafts.all(),
        as_texts("reason", "trial_answer") | {"edits": scrubbed},
        shown_to=lambda user: Q(reviewer=user),
        is_original=True,
    )
