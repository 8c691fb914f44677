"""ARE's virtual environment. Its exact pins conflict with the app's and with those of verifiers."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path
from uv import find_uv_bin

from are_gaia2.errors import NotInstalledError

ARE_VERSION = "1.2.0"
REQUIREMENT = f"meta-agents-research-environments=={ARE_VERSION}"
HOW_TO_INSTALL = (
    "Gaia2 needs Meta's ARE, which is not installed. Add it with `adr setup_gaia2` "
    "(or `python -m are_gaia2`): about 700 MB, once."
)


def cache_folder() -> Path:
    """Holds ARE and the scenarios' files. `ARE_GAIA2_CACHE` moves it."""
    chosen = os.environ.get("ARE_GAIA2_CACHE")
    return Path(chosen).expanduser().absolute() if chosen else user_cache_path("are-gaia2")


def environment_folder() -> Path:
    return cache_folder() / f"are-{ARE_VERSION}"


def is_installed() -> bool:
    return _marker().exists() and _python().exists()


def require_installed() -> Path:
    """The Python that has ARE."""
    if not is_installed():
        raise NotInstalledError(HOW_TO_INSTALL)
    return _python()


def install(*, force: bool = False, progress: Callable[[str], None] = lambda line: None) -> Path:
    """Build the environment unless it is there, and return its folder."""
    folder = environment_folder()
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.parent / "install.lock"):
            if force or not is_installed():
                _build(folder, progress)
    except OSError as error:
        raise NotInstalledError(
            f"Cannot install ARE in {folder}: {error}. ARE_GAIA2_CACHE names another folder."
        ) from error
    return folder


def _build(folder: Path, progress: Callable[[str], None]) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    progress(f"Installing ARE {ARE_VERSION} in {folder}")
    _run(find_uv_bin(), "venv", "--quiet", "--python", sys.executable, folder)
    _run(find_uv_bin(), "pip", "install", "--quiet", "--python", _python(), REQUIREMENT)
    progress("Checking that it loads")
    _run(_python(), "-I", "-c", "import are.simulation.environment")
    # Written last, so that an interrupted installation is not taken for a whole one.
    _marker().touch()


def _run(*command: str | Path) -> None:
    done = subprocess.run(command, capture_output=True, text=True, cwd=cache_folder())
    if done.returncode:
        raise NotInstalledError(
            f"Could not install ARE. "
            f"`{' '.join(map(str, command))}` said:\n{done.stderr.strip()[-2000:]}"
        )


def _python() -> Path:
    return environment_folder() / "bin" / "python"


def _marker() -> Path:
    return environment_folder() / "installed"
