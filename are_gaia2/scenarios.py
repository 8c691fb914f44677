"""A scenario's text, and what can be told from it without ARE."""

import hashlib
import json
import re
from dataclasses import dataclass
from typing import Any

from are_gaia2.errors import SourceError
from are_gaia2.settings import CAPABILITIES

# Our own key in a scenario's JSON. It names a bundled demo, or the capability it was read as.
MARK = "are_gaia2"


@dataclass(frozen=True)
class ScenarioFile:
    """`text` is all that needs storing: the other fields but `origin` are derived from it."""

    id: str
    capability: str
    universe: str
    text: str
    origin: str = ""

    @property
    def digest(self) -> str:
        return digest_of(self.text)


def digest_of(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


def universe_of(scenario_id: str) -> str:
    found = re.search(r"universe_(\d+)", scenario_id)
    return found[1] if found else ""


def describe(text: str, origin: str = "The scenario") -> ScenarioFile:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise SourceError(f"{origin} is not valid JSON: {error}") from error
    try:
        scenario_id, capability = identify(document)
    except (AttributeError, KeyError, TypeError) as error:
        raise SourceError(
            f"{origin} is not a Gaia2 scenario: it needs metadata.definition.scenario_id, "
            "apps and events."
        ) from error
    return ScenarioFile(scenario_id, capability, universe_of(scenario_id), text, origin)


def as_capability(scenario: ScenarioFile, capability: str) -> ScenarioFile:
    """The same scenario under another capability. As agent2agent, it also has another id."""
    if scenario.capability == capability:
        return scenario
    document = json.loads(scenario.text)
    document[MARK] = document.get(MARK, {}) | {"capability": capability}
    return describe(json.dumps(document), scenario.origin)


def identify(document: Any) -> tuple[str, str]:
    """The id and the capability."""
    mark = document.get(MARK, {})
    tags: list[str]
    if "bundled" in mark:
        scenario_id, tags = mark["bundled"], []
    else:
        definition = document["metadata"]["definition"]
        scenario_id, tags = definition["scenario_id"], definition.get("tags") or []
        if not isinstance(document["apps"], list) or not isinstance(document["events"], list):
            raise TypeError
    if not scenario_id.strip():
        raise TypeError
    named = [tag.lower() for tag in tags if tag.lower() in CAPABILITIES]
    capability = mark.get("capability") or next(iter(named), "")
    return scenario_id + ("_a2a" if capability == "agent2agent" else ""), capability
