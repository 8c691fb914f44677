"""What ARE would take from the machine, and an episode supplies instead: time, ids, a folder."""

import random
import shutil
import tempfile
import uuid

from are.simulation.apps import sandbox_file_system

# For a scenario that names no start time: 2024-10-15 07:00 UTC.
DEFAULT_START = 1728975600.0

_current: "Ambient | None" = None


class Ambient:
    def __init__(self, seed: str) -> None:
        self.now = DEFAULT_START
        self.folder = tempfile.mkdtemp(prefix="episode-")
        self.missing_file = ""  # The first that was needed, if any.
        self._random = random.Random(seed)

    def enter(self) -> None:
        global _current
        _current = self
        sandbox_file_system.ARE_SIMULATION_SANDBOX_PATH = self.folder

    def new_uuid(self) -> uuid.UUID:
        return uuid.UUID(int=self._random.getrandbits(128), version=4)

    def close(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def current() -> Ambient:
    assert _current
    return _current


class Counter:
    """Stands in for ARE's TimeManager, which reads the wall clock. It moves only when told to."""

    def __init__(self) -> None:
        self.reset()

    def reset(self, start_time: float | None = None) -> None:
        self.start_time = self.now = current().now if start_time is None else start_time

    def time(self) -> float:
        return self.now

    def time_passed(self) -> float:
        return self.now - self.start_time

    def add_offset(self, offset: float) -> None:
        self.now += offset

    def pause(self) -> None:
        pass

    def resume(self) -> None:
        pass
