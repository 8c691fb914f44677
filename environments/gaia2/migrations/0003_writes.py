from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("gaia2", "0002_model_calls"),
    ]

    operations = [
        migrations.AddField(
            model_name="logentry",
            name="wrote",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="logentry",
            name="retries",
            field=models.PositiveSmallIntegerField(default=0),
        ),
    ]
