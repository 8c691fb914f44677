"""What agents may choose from: environments, splits and task specs. Never a rubric."""

from typing import Any

from django.db.models import QuerySet

from adr_site.errors import InputError, NotFoundError
from adr_site.text import shorten
from runs.models import Episode
from tasks_app.models import Release, ReleaseItem
from tasks_app.releases import get_release, served_release

RESEARCH = "anotherdeepresearch"
ENVIRONMENTS = (RESEARCH,)
TRAIN = "train"

Spec = dict[str, Any]


def environment_named(name: str) -> str:
    """Names ignore case and an `owner/` prefix. No name means the default environment."""
    short = name.strip().rpartition("/")[2].lower() if name else RESEARCH
    if short not in ENVIRONMENTS:
        raise NotFoundError(
            f"There is no environment named {shorten(name, 80)!r}. "
            f"This server has: {', '.join(ENVIRONMENTS)}."
        )
    return short


def release_of_split(split: str) -> Release | None:
    """None for `train` when nothing has been released yet."""
    name, pinned, release = split.partition("@")
    if name != TRAIN:
        raise InputError(f"There is no split named {shorten(split, 80)!r}. Use {TRAIN!r}.")
    return _release_named(release) if pinned else served_release()


def count_tasks(split: str) -> int:
    release = release_of_split(split)
    return release.size if release else 0


def task_specs(split: str, start: int | None = None, stop: int | None = None) -> list[Spec]:
    """`start` and `stop` work as in a slice."""
    release = release_of_split(split)
    if release is None:
        return []
    first, end, _ = slice(start, stop).indices(release.size)
    items = release.items.filter(position__gte=first, position__lt=end).order_by("position")
    rows = items.values_list("version__task__key", "version__task_type", "version__question")
    return [_spec(*row, release) for row in rows]


def item_at(split: str, index: int) -> ReleaseItem:
    release = _released(release_of_split(split))
    if not -release.size <= index < release.size:
        raise InputError(f"Invalid index: the split has {release.size} tasks, counted from 0.")
    return _items(release).get(position=index % release.size)


def item_for(task_id: str, release_name: str | None) -> ReleaseItem:
    release = _released(_release_named(release_name) if release_name else served_release())
    item = _items(release).filter(version__task__key=task_id).first()
    if item is None:
        raise InputError(f"Release {release.name} has no task {shorten(task_id, 80)!r}.")
    return item


def spec_of(played: ReleaseItem | Episode) -> Spec:
    version, release = played.version, played.release
    assert version is not None
    assert release is not None
    return _spec(version.task.key, version.task_type, version.question, release)


def _spec(key: str, task_type: str, question: str, release: Release) -> Spec:
    return {"id": key, "task_type": task_type, "question": question, "release": release.name}


def _items(release: Release) -> QuerySet[ReleaseItem]:
    return release.items.select_related("version__task")


def _release_named(name: str) -> Release:
    try:
        return get_release(name)
    except NotFoundError as error:
        # To the stock client, a 404 means an unknown environment or session.
        raise InputError(shorten(str(error), 200)) from error


def _released(release: Release | None) -> Release:
    if release is None:
        raise InputError("No tasks have been released yet. Run `adr build_dataset` on the server.")
    return release
