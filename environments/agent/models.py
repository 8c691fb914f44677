from django.db import models

from adr_site.jobs.models import Job
from runs.models import Episode, Run


class Control(models.Model):
    """Who is playing a planned run, and how the last to do so left it."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="control")
    # The latest job, if the run was started or resumed from a page or the API.
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    # See environments.agent.attempts.
    holder = models.UUIDField(null=True)
    held_until = models.DateTimeField(null=True)
    cancel_requested = models.BooleanField(default=False)
    # Why it stopped early. Never a task's words, since redaction does not reach here.
    stop_reason = models.TextField(blank=True)
    # The host and port at which its model has played. See environments.agent.endpoint.
    endpoint = models.TextField(blank=True)
    # How the endpoint made it depart from its plan. See environments.agent.loop.
    fell_back_to_chat = models.BooleanField(default=False)
    reasoning_turned_off = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"Control of run {self.run_id}"


class Attempt(models.Model):
    """An episode as a try at one rollout. Only an interrupted try is followed by another."""

    episode = models.OneToOneField(
        Episode, models.CASCADE, primary_key=True, related_name="attempt"
    )
    # The task's place in the release, and which of its rollouts this is, from 1.
    position = models.PositiveIntegerField()
    rollout = models.PositiveIntegerField()
    # The model had its chance and gave no answer. A second chance would flatter it.
    is_forfeited = models.BooleanField(default=False)

    # With the episode's tokens, these make the bill.
    calls = models.PositiveIntegerField(default=0)
    unmetered_calls = models.PositiveIntegerField(default=0)
    cached_tokens = models.PositiveBigIntegerField(default=0)

    def __str__(self) -> str:
        return f"Rollout {self.rollout} of task {self.position}"
