import io

import pytest
from django.core.management import CommandError, call_command

from runs.models import Episode
from tests.support.fake_agent import ANSWER, SEARCH, say
from tests.support.tasks import command

MODEL = "gpt-6-luna"


def run_agent(*flags):
    return command("run_agent", "--model", MODEL, *flags)


def failing_run(*flags):
    """What the command printed, and its error."""
    output = io.StringIO()
    with pytest.raises(CommandError) as raised:
        call_command("run_agent", "--model", MODEL, *map(str, flags), stdout=output)
    return output.getvalue(), str(raised.value)


def outcomes():
    return sorted(Episode.objects.values_list("task__key", "status"))


def slow_on_the_tunnel(gate):
    """A script that answers at once, but for the tunnel, where it searches and then thinks."""

    def script(asked):
        if "(tunnel)" in asked.prompt:
            if asked.turn == 0:
                return SEARCH
            gate.wait(120)
        return say(ANSWER)

    return script


def is_stuck_on_the_tunnel(agent):
    is_thinking = any(asked.turn == 1 for asked in agent.asked)
    return is_thinking and ("bridge", "graded") in outcomes()


def times_asked(agent, key):
    return sum(f"({key})" in asked.prompt and asked.turn == 0 for asked in agent.asked)
