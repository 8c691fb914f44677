from django.db import models

from runs.models import Episode, Run

# The judge of imported verdicts whose file names none.
DEFAULT_JUDGE = "imported"


class Staging(models.Model):
    """Marks the run that an import is filling. Its episodes get their real run all at once."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="staging")
    # Null once the import has been given up, and what it wrote is being deleted.
    touched_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"Import into run {self.pk}"


class Receipt(models.Model):
    """How an imported episode is known when its file is imported again."""

    episode = models.OneToOneField(
        Episode, models.CASCADE, primary_key=True, related_name="receipt"
    )
    fingerprint = models.CharField(max_length=64)

    def __str__(self) -> str:
        return self.fingerprint
