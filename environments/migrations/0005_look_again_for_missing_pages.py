from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def stop_sharing(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Some were pages that the archive has, hidden for claiming a date after the cutoff."""
    shared = apps.get_model("runs", "Step").objects.filter(fetch_key__isnull=False)
    shared.filter(error_code="not-found").update(fetch_key=None)


class Migration(migrations.Migration):
    dependencies = [
        ("environments", "0004_shared_fetches_and_limits"),
        ("runs", "0004_cancelled_episodes"),
    ]

    operations = [migrations.RunPython(stop_sharing, migrations.RunPython.noop)]
