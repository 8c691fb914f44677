from django.db import models


class Policy(models.Model):
    """Settings that give the data its meaning, and so go wherever it goes. At most one row."""

    reviews_per_task = models.PositiveBigIntegerField(default=1)

    def __str__(self) -> str:
        return "The team's policy"


class RedactionKey(models.Model):
    """See adr_site.db.redaction_key. At most one row."""

    sealed = models.TextField()

    def __str__(self) -> str:
        return "The redaction key"
