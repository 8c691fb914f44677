"""How large a task may be. Each criterion costs a judge call for every answer."""

from collections.abc import Iterator

from adr_site.errors import InputError
from tasks_app.content import Content

# The largest published rubrics have somewhat over 2,000.
MAX_CRITERIA = 5_000
MAX_SOURCES = 5_000
# The rest count characters.
MAX_QUESTION = 200_000
MAX_REFERENCE = 400_000
MAX_CRITERION = 20_000
MAX_RUBRIC = 2_000_000
MAX_SOURCE = 20_000


def check_limits(content: Content, stored: Content | None = None) -> None:
    """A `stored` version that is past a limit may still be edited, as long as it does not grow."""
    before = [size for _, size, _ in _sizes(stored or Content("search", "?"))]
    for (complaint, size, limit), old in zip(_sizes(content), before, strict=True):
        if size > max(limit, old):
            raise InputError(f"{complaint.format(f'{size:,}')}, and the limit is {limit:,}.")


def is_within_limits(content: Content) -> bool:
    return all(size <= limit for _, size, limit in _sizes(content))


def check_rubric_size(criteria: int) -> None:
    """For a reader, which should stop long before it has read a huge rubric."""
    if criteria > MAX_CRITERIA:
        raise InputError(f"the rubric has more criteria than the limit of {MAX_CRITERIA:,}.")


def _sizes(content: Content) -> Iterator[tuple[str, int, int]]:
    criteria = [len(item.wording) + len(item.support) for item in content.rubric]
    yield "the question has {} characters", len(content.question), MAX_QUESTION
    yield "the reference answer has {} characters", len(content.reference_answer), MAX_REFERENCE
    yield "the rubric has {} criteria", len(criteria), MAX_CRITERIA
    yield "a criterion has {} characters with its support", max(criteria, default=0), MAX_CRITERION
    yield "the rubric has {} characters", sum(criteria), MAX_RUBRIC
    yield "the task has {} sources", len(content.sources), MAX_SOURCES
    yield "a source has {} characters", max(map(len, content.sources), default=0), MAX_SOURCE
