from dataclasses import dataclass
from enum import StrEnum


class Level(StrEnum):
    OK = "ok"
    # It works, but perhaps not as its owner thinks.
    NOTE = "note"
    PROBLEM = "PROBLEM"


@dataclass(frozen=True)
class Result:
    level: Level
    message: str
    fix: str = ""


def ok(message: str) -> Result:
    return Result(Level.OK, message)


def note(message: str, fix: str = "") -> Result:
    return Result(Level.NOTE, message, fix)


def problem(message: str, fix: str) -> Result:
    return Result(Level.PROBLEM, message, fix)
