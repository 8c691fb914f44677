import tomllib
from importlib.resources import files
from typing import Any


def demo_content(name: str) -> dict[str, Any]:
    return tomllib.loads((files("operations.demo") / f"{name}.toml").read_text(encoding="utf-8"))
