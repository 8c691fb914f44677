"""The Gaia2 data set and its files on Hugging Face. Nothing else in the package goes online."""

import os
from pathlib import Path

from are_gaia2.errors import SourceError
from are_gaia2.install import cache_folder

GAIA2 = "meta-agents-research-environments/gaia2"
FILESYSTEM = "meta-agents-research-environments/gaia2_filesystem"


def files_folder() -> Path:
    """Where the contents of the scenarios' files are. It may not exist."""
    chosen = os.environ.get("DEMO_FS_PATH")
    return Path(chosen).expanduser().absolute() if chosen else _snapshot_link()


def download(data_set: str, config: str, split: str) -> list[Path]:
    """Fetch one configuration's parquet files, and the scenarios' files unless we have them."""
    patterns = [f"{config}/{split}*.parquet", f"{config}/{split}/*.parquet"]
    folder = _snapshot(data_set, patterns)
    paths = sorted(path for pattern in patterns for path in folder.glob(pattern))
    if not paths:
        raise SourceError(f"{data_set} has no parquet files for {config!r}, split {split!r}.")
    if not os.environ.get("DEMO_FS_PATH") and not _snapshot_link().exists():
        files = _snapshot(FILESYSTEM, ["demo_filesystem/*"]) / "demo_filesystem"
        # Linked only once it is whole, so that a rollout never sees half of it.
        link = _snapshot_link().with_suffix(f".{os.getpid()}")
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(files)
        link.replace(_snapshot_link())
    return paths


def _snapshot_link() -> Path:
    return cache_folder() / "demo_filesystem"


def _snapshot(data_set: str, patterns: list[str]) -> Path:
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(data_set, repo_type="dataset", allow_patterns=patterns))
    except Exception as error:  # Its errors differ between versions and share no base.
        raise SourceError(
            f"{data_set} is not a path here, and could not be fetched from Hugging Face: {error}"
        ) from error
