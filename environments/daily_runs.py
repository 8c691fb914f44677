"""The runs of agents that name none: one for each token, day and environment."""

import re

from environments.base import Environment
from environments.callers import Caller
from environments.catalog import environments
from runs.models import Run
from runs.naming import daily_run_name, join_run


def join_daily_run(caller: Caller, environment: Environment) -> Run:
    return join_run(daily_run_name(caller.token) + _suffix(environment), caller.user)


def is_daily_run(run: Run) -> bool:
    who = rf"{re.escape(str(run.created_by))} \S+" if run.created_by else "open"
    suffixes = "|".join(re.escape(_suffix(environment)) for environment in environments())
    return bool(re.fullmatch(rf"{who} \d{{4}}-\d\d-\d\d(?:{suffixes})", run.name))


def _suffix(environment: Environment) -> str:
    """Two environments' rewards cannot be averaged, so only the default one has the bare name."""
    return "" if environment is environments()[0] else f" {environment.name}"
