"""ARE's own real-time harness and agent, unchanged, with a scripted model.

`play_natively` runs this file with ARE's Python. Nothing of are_gaia2 is loaded there.
"""

import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

TOKENS_A_SECOND = 50
SECONDS_A_CALL = 2


def play_natively(
    python: Path, cases: list[tuple[str, list[Any]]], *, really_think: bool = False
) -> list[dict[str, Any]]:
    """Play (scenario, script) pairs side by side. Each gives `success`, `load` and `play` times.

    The model tells ARE how long it took. With `really_think`, it also takes that long.
    """
    with tempfile.TemporaryDirectory() as folder:
        offline = {"HF_HUB_OFFLINE": "1", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
        done = subprocess.run(
            [python, "-I", __file__, f"{folder}/results.json"],
            input=json.dumps({"cases": cases, "really_think": really_think}),
            env=offline | {"HOME": folder, "TMPDIR": folder, "DEMO_FS_PATH": folder},
            cwd=folder,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise RuntimeError(done.stderr[-3000:])
        return list(json.loads(Path(folder, "results.json").read_text()))


class ScriptedModel:
    model_name = "scripted"

    def __init__(self, script: list[Any], really_think: bool) -> None:
        # After a message, ARE's agent waits for the next notification by itself.
        self._turns = iter(turn for turn in script if "wait_for_notification" not in turn[1])
        self._really_think = really_think

    def create_engine(self, **ignored: Any) -> "ScriptedModel":
        return self

    def __call__(self, messages: Any, **ignored: Any) -> tuple[str, dict[str, float]]:
        tokens, tool, arguments = next(self._turns)
        seconds = tokens / TOKENS_A_SECOND + SECONDS_A_CALL
        if self._really_think:
            time.sleep(seconds)
        action = json.dumps({"action": tool, "action_input": arguments})
        return f"Thought: Next.\nAction:\n{action}", {"completion_duration": seconds}


def main(results: Path, cases: list[Any], really_think: bool) -> None:
    from are.simulation.agents.agent_builder import AgentBuilder
    from are.simulation.data_handler.importer import JsonScenarioImporter
    from are.simulation.scenario_runner import ScenarioRunner
    from are.simulation.scenarios.config import ScenarioRunnerConfig
    from are.simulation.scenarios.scenario_imported_from_json import utils
    from are.simulation.validation.configs import ScriptedGraphPerEventJudgeConfig

    def load(text: str) -> tuple[Any, float]:
        began = time.perf_counter()
        scenario, _, _ = JsonScenarioImporter().import_from_json_to_benchmark(text)
        judge = ScriptedGraphPerEventJudgeConfig(engine=ScriptedModel([], False))
        utils.preprocess_scenario(scenario, judge, utils.get_scenario_duration(scenario, 420, 1800))
        return scenario, time.perf_counter() - began

    def play(loaded: tuple[Any, float], script: list[Any]) -> dict[str, Any]:
        runner = ScenarioRunner(agent_builder=AgentBuilder(ScriptedModel(script, really_think)))
        result = runner.run(ScenarioRunnerConfig(agent="default", export=False), loaded[0])
        if result.exception:
            raise result.exception
        return {"success": result.success, "load": loaded[1], "play": result.duration}

    # All are loaded first, since that would take the processor from a clock that is running.
    scenarios = [load(text) for text, _ in cases]
    with ThreadPoolExecutor(len(cases)) as threads:
        played = threads.map(play, scenarios, [script for _, script in cases])
        results.write_text(json.dumps(list(played)))


if __name__ == "__main__":
    main(Path(sys.argv[1]), **json.load(sys.stdin))
