"""The description that travels with a release's file."""

import zipfile
from typing import IO

from django.template.loader import render_to_string

from tasks_app.exporting import write_release
from tasks_app.models import Release
from tasks_app.releases.changes import changes_since, count_changes, previous_release
from tasks_app.releases.plan import entries_of

DATASET_FILE = "anotherdeepresearch.parquet"


def data_card(release: Release) -> str:
    """Markdown, with the header that the Hugging Face Hub reads. It quotes no task."""
    base = previous_release(release)
    context = {
        "release": release,
        "file": DATASET_FILE,
        "base": base,
        "counts": count_changes(changes_since(base, entries_of(release))),
        "held_back": release.held_back.select_related("task"),
    }
    return render_to_string("tasks/data_card.md", context)


def write_bundle(release: Release, file: IO[bytes]) -> None:
    with zipfile.ZipFile(file, "w") as bundle:
        bundle.writestr("README.md", data_card(release))
        with bundle.open(DATASET_FILE, "w", force_zip64=True) as member:
            write_release(release, member)
