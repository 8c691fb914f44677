"""A file that waits in the data folder for the job that will read it."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.core.files.uploadedfile import UploadedFile

from adr_site.errors import UnavailableError


@contextmanager
def kept_for_job(file: "UploadedFile[bytes]", path: Path) -> Iterator[None]:
    """Start the job inside this. `path` has a new folder, which is removed if anything fails."""
    try:
        _copy(file, path)
        yield
    except BaseException:
        shutil.rmtree(path.parent, ignore_errors=True)
        raise


def _copy(file: "UploadedFile[bytes]", path: Path) -> None:
    try:
        path.parent.mkdir(mode=0o700, parents=True)
        with path.open("xb") as copy:
            copy.writelines(file.chunks())
    except OSError as error:
        raise UnavailableError(f"The server cannot store the upload: {error.strerror}.") from error
