"""One worker process, and the JSON lines that go to it and come back."""

import json
import os
import select
import shutil
import subprocess
import tempfile
import time
import weakref
from pathlib import Path
from typing import Any

from are_gaia2.errors import WorkerError
from are_gaia2.install import require_installed

START_SECONDS = 180


class WorkerDiedError(WorkerError):
    pass


class WorkerProcess:
    """Not for two threads at once."""

    def __init__(self, files: Path, max_episodes: int, call_seconds: float) -> None:
        self._call_seconds = call_seconds
        python = require_installed()
        self._home = Path(tempfile.mkdtemp(prefix="are-gaia2-"))
        launcher = Path(__file__).with_name("worker") / "launch.py"
        with (self._home / "stderr").open("wb") as stderr:
            self._process = subprocess.Popen(
                [python, "-s", "-P", launcher, str(max_episodes), str(call_seconds)],
                env=_variables(self._home, files),
                cwd=self._home,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                start_new_session=True,  # Ctrl-C is for the server. A worker ends with its stdin.
            )
        self.pid = self._process.pid
        self.kill = weakref.finalize(self, _kill, self._process, self._home, os.getpid())
        self._read(START_SECONDS)

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def ask(self, request: dict[str, Any]) -> Any:
        assert self._process.stdin
        try:
            self._process.stdin.write(json.dumps(request).encode() + b"\n")
            self._process.stdin.flush()
        except (OSError, ValueError) as error:
            raise self._death() from error
        return self._read(self._call_seconds)

    def _read(self, seconds: float) -> Any:
        assert self._process.stdout
        deadline = time.monotonic() + seconds
        pipe, poller, line = self._process.stdout.fileno(), select.poll(), bytearray()
        poller.register(pipe, select.POLLIN)
        while not line.endswith(b"\n"):
            if not poller.poll(max(0, deadline - time.monotonic()) * 1000):
                self.kill()
                raise WorkerError(f"ARE did not answer within {seconds:g} s, and was stopped.")
            if not (chunk := os.read(pipe, 1 << 16)):
                raise self._death()
            line += chunk
        return json.loads(line)

    def _death(self) -> WorkerDiedError:
        log = self._home / "stderr"
        last_words = log.read_text(errors="replace")[-1000:] if log.exists() else ""
        self.kill()
        return WorkerDiedError(f"An ARE worker died. {last_words}".strip())


def _variables(home: Path, files: Path) -> dict[str, str]:
    """A worker's whole environment: none of the server's variables but the linker's path."""
    linker = {name: os.environ[name] for name in ["LD_LIBRARY_PATH"] if name in os.environ}
    return linker | {
        "HOME": str(home),
        "TMPDIR": str(home),
        "TZ": "UTC",
        "PYTHONUTF8": "1",
        "PYTHONHASHSEED": "0",  # ARE seeds its apps, and orders sets, by string hashes.
        "DEMO_FS_PATH": str(files),
        "HF_HUB_OFFLINE": "1",
        "HF_DATASETS_OFFLINE": "1",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "OPENBLAS_NUM_THREADS": "1",
    }


def _kill(process: "subprocess.Popen[bytes]", home: Path, owner: int) -> None:
    if os.getpid() != owner:  # A forked child's exit must not end its parent's workers.
        return
    process.kill()
    process.communicate()
    shutil.rmtree(home, ignore_errors=True)
