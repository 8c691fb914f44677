from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("adr_site", "0001_policy"),
    ]

    operations = [
        migrations.CreateModel(
            name="RedactionKey",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("sealed", models.TextField()),
            ],
        ),
    ]
