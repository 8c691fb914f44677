"""Where an upload's events keep a task's words."""

from collections.abc import Iterator

from adr_site.accounts.roles import Area
from environments.rollouts.models import Message, Rollout
from runs.redaction import episodes_of
from tasks_app.redaction.places import Place, Subject, as_id, as_texts, scrub_json

MESSAGE_FIELDS = as_texts("text", "name") | {"input": scrub_json, "call_id": as_id}


def find_places(subject: Subject) -> Iterator[Place]:
    rollouts = Rollout.objects.filter(episode__in=episodes_of(subject))
    messages = Message.objects.filter(rollout__in=rollouts)
    own = as_texts("question") | {"task_key": as_id}
    yield Place("an episode", rollouts, own, area=Area.RUNS)
    yield Place("a step", messages, MESSAGE_FIELDS, area=Area.RUNS)
