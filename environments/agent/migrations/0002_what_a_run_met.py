from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agent", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="control",
            name="endpoint",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="control",
            name="reasoning_turned_off",
            field=models.BooleanField(default=False),
        ),
    ]
