from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0004_cancelled_episodes"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="episode",
            name="claimed_judge",
            field=models.CharField(blank=True, max_length=200),
        ),
        migrations.AddField(
            model_name="episode",
            name="failed_other_calls",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="episode",
            name="has_steps",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="episode",
            name="other_tools",
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name="episode",
            name="paid_judge",
            field=models.CharField(blank=True, max_length=200),
        ),
        migrations.AddField(
            model_name="run",
            name="deleted_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="regrader",
            field=models.UUIDField(null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="regrading_until",
            field=models.DateTimeField(null=True),
        ),
        migrations.AlterField(
            model_name="run",
            name="name",
            field=models.CharField(max_length=200),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(
                condition=models.Q(("deleted_at", None)), fields=("name",), name="one_run_per_name"
            ),
        ),
    ]
