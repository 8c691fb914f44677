"""How many reviews a task needs. A variable can set it, and the database remembers it."""

from django.conf import settings

from adr_site.errors import ConflictError
from adr_site.models import Policy

MOST_REVIEWS = 20


def reviews_per_task() -> int:
    given: int | None = settings.ADR_REVIEWS_PER_TASK
    return given or _stored()


def is_set_by_variable() -> bool:
    return settings.ADR_REVIEWS_PER_TASK is not None


def remember_variable() -> None:
    """Store the variable's number, so that it still applies once the variable is unset."""
    if is_set_by_variable():
        _store(reviews_per_task())


def set_reviews_per_task(count: int) -> None:
    if is_set_by_variable():
        raise ConflictError(
            "The server's ADR_REVIEWS_PER_TASK sets this. Change it there, or unset it first."
        )
    _store(count)


def _stored() -> int:
    return Policy.objects.values_list("reviews_per_task", flat=True).first() or 1


def _store(count: int) -> None:
    if count != _stored():
        Policy.objects.update_or_create(pk=1, defaults={"reviews_per_task": count})
