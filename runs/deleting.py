"""Deleting episodes and steps, with the texts that only they had."""

from contextlib import suppress

from django.db import connection
from django.db.models import ProtectedError, QuerySet

from adr_site.db.bulk import in_chunks
from grading.models import Answer
from runs.models import Body, Episode, Step


def lock_bodies() -> None:
    """Call this first in a transaction that deletes long texts beside a running server.

    Otherwise one could go just after a new step had found it there, and that step would be lost.
    """
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(f"LOCK TABLE {Body._meta.db_table} IN SHARE ROW EXCLUSIVE MODE")


def delete_episodes(episodes: QuerySet[Episode]) -> None:
    """Their answers and long texts go too, as no redaction would find them afterwards."""
    answers = list(episodes.exclude(answer=None).values_list("answer", flat=True))
    delete_steps(Step.objects.filter(episode__in=episodes))
    episodes.delete()
    try:
        Answer.objects.filter(pk__in=answers).delete()
    except ProtectedError:
        # One that was drawn into a sample for people to label stays.
        for answer in Answer.objects.filter(pk__in=answers):
            with suppress(ProtectedError):
                answer.delete()


def delete_steps(steps: QuerySet[Step]) -> None:
    digests = set(steps.exclude(body=None).values_list("body", flat=True))
    steps.delete()
    for chunk in in_chunks(digests):
        used = Step.objects.filter(body__in=chunk).values("body")
        Body.objects.filter(pk__in=chunk).exclude(pk__in=used).delete()
