"""Stored tries that ended on an overflow or a content policy are not to be played again."""

import re
from typing import Any

from django.db import migrations

_MODELS_DOING = re.compile(
    r"The agent's model failed\..*(?:"
    r"exceeds the maximum number of tokens|max_model_len|maximum (?:model|prompt) length"
    r"|context size has been exceeded|usage policy|content management policy|was flagged)",
    re.IGNORECASE,
)


def forfeit(apps: Any, schema_editor: Any) -> None:
    attempts = apps.get_model("agent", "Attempt").objects
    episodes = apps.get_model("runs", "Episode").objects
    failed = attempts.filter(episode__status="failed")
    rows = failed.values_list("pk", "episode__run", "position", "rollout", "episode__error")
    for pk, run, position, rollout, error in list(rows):
        later = attempts.filter(episode__run=run, position=position, rollout=rollout, pk__gt=pk)
        # A rollout that has been played again keeps that result, and must not count twice.
        if _MODELS_DOING.match(error) and not later.exists():
            episodes.filter(pk=pk).update(status="abandoned")
            attempts.filter(pk=pk).update(is_forfeited=True)


class Migration(migrations.Migration):
    dependencies = [
        ("agent", "0002_what_a_run_met"),
        ("runs", "0006_fill_copies"),
    ]

    operations = [migrations.RunPython(forfeit, migrations.RunPython.noop)]
