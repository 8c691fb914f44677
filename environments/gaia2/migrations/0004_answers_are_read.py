from typing import Any

from django.db import migrations


def update_checks(apps: Any, schema_editor: Any) -> None:
    """The scripted judge reads an answer, so nonsense fails wherever `strict_text` failed it."""
    scenarios = apps.get_model("gaia2", "Scenario").objects
    flags = apps.get_model("tasks_app", "Flag").objects.filter(kind="any_text", dismissed_at=None)
    for digest, key, capability in list(scenarios.values_list("pk", "key", "capability")):
        found = scenarios.values_list("found", flat=True).get(pk=digest)
        if found["checks"].pop("strict_text_helps", False) and capability != "ambiguity":
            found["checks"]["any_text_passes"] = False
            flags.filter(version__task__key=key).delete()
        scenarios.filter(pk=digest).update(found=found)


class Migration(migrations.Migration):
    dependencies = [("gaia2", "0003_writes"), ("tasks_app", "0006_scenarios")]

    operations = [migrations.RunPython(update_checks, migrations.RunPython.noop)]
