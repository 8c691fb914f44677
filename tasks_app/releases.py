"""Cutting releases and choosing the one that is served."""

import json
from pathlib import Path

from django.db import transaction
from django.db.models import Max

from adr_site.accounts.models import User
from adr_site.database import one_at_a_time
from adr_site.errors import InputError, NotFoundError
from adr_site.files.writing import check_extension, replacing
from adr_site.text import digest, storable
from tasks_app.exporting import EXTENSIONS, write_release
from tasks_app.models import Release, ReleaseItem, ServedRelease, Status, Task

_NAME_LENGTH = 12


def served_release() -> Release | None:
    return Release.objects.filter(serving__isnull=False).first()


def get_release(name: str) -> Release:
    release = Release.objects.filter(name=storable(name)).first()
    if release is None:
        raise NotFoundError(f"There is no release named {name!r}.")
    return release


def serve_release(release: Release) -> None:
    ServedRelease.objects.update_or_create(pk=1, defaults={"release": release})


def cut_release(*, by: User | None = None, pin_cutoffs: bool = False) -> Release:
    """Serve each included task's accepted version. The same contents give the same release.

    With `pin_cutoffs`, a task that has a date shows agents the web as of the day it was asked.
    """
    with one_at_a_time("cut release"):
        items = _items(pin_cutoffs)
        if not items:
            raise InputError(
                "No task is included, so there is nothing to release. "
                "Review some candidates, or import a file with --include."
            )
        hashed = _digest(items)
        release = Release.objects.filter(digest=hashed).first() or _create(items, hashed, by)
        serve_release(release)
    return release


def build_dataset(path: Path, *, pin_cutoffs: bool = False) -> Release:
    """Cut a release and write its file. If the file cannot be written, nothing is released."""
    extension = check_extension(path, EXTENSIONS)
    with transaction.atomic(), replacing(path) as file:
        release = cut_release(pin_cutoffs=pin_cutoffs)
        write_release(release, file, extension)
    return release


def _items(pin_cutoffs: bool) -> list[ReleaseItem]:
    included = Task.objects.shared().filter(status=Status.INCLUDED)
    items = []
    for position, task in enumerate(included.select_related("accepted").order_by("pk")):
        version = task.settled
        version.task = task
        cutoff = version.asked_at.date() if pin_cutoffs and version.asked_at else None
        items.append(ReleaseItem(position=position, version=version, cutoff=cutoff))
    return items


def _digest(items: list[ReleaseItem]) -> str:
    """Depends on contents alone, so the same tasks have the same hash in any installation."""
    rows = [[item.version.as_record(), str(item.cutoff or "")] for item in items]
    return digest(json.dumps(rows, sort_keys=True))


def _create(items: list[ReleaseItem], hashed: str, by: User | None) -> Release:
    last = Release.objects.aggregate(last=Max("number"))["last"] or 0
    release = Release.objects.create(
        number=last + 1, digest=hashed, name=hashed[:_NAME_LENGTH], size=len(items), created_by=by
    )
    for item in items:
        item.release = release
    ReleaseItem.objects.bulk_create(items, 500)
    return release
