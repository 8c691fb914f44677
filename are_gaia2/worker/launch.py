"""A worker's entry point, run as a script by ARE's Python."""

import importlib.util
import os
import shutil
import sys
from pathlib import Path
from typing import Any


def import_our_package() -> None:
    # By path: the folder that holds it may be full of packages that conflict with ARE's.
    package = Path(__file__).parents[1] / "__init__.py"
    spec = importlib.util.spec_from_file_location("are_gaia2", package)
    assert spec
    assert spec.loader
    sys.modules["are_gaia2"] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)


def stay_offline(event: str, arguments: Any) -> None:
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise PermissionError("A simulation has no network.")


def main(max_episodes: int, call_seconds: float) -> None:
    # ARE prints here and there, so the protocol gets the real stdout to itself.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    sys.addaudithook(stay_offline)
    # On import, ARE would read any .env file in a folder above its own.
    importlib.import_module("dotenv").load_dotenv = lambda: False  # type: ignore[attr-defined]
    import_our_package()
    from are_gaia2.worker.server import serve

    home = Path.cwd()
    serve(sys.stdin, answers, max_episodes, call_seconds)
    shutil.rmtree(home, ignore_errors=True)
    os._exit(0)


if __name__ == "__main__":
    main(int(sys.argv[1]), float(sys.argv[2]))
