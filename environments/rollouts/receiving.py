"""Storing one rollout's share of a batch."""

from collections.abc import Sequence

from django.utils import timezone

from adr_site.errors import ForbiddenError, GoneError
from environments.callers import Caller
from environments.catalog import environment_named
from environments.daily_runs import join_daily_run
from environments.rollouts.building import holding, rebuild
from environments.rollouts.events import Event, MessageEvent, StartEvent, first_name
from environments.rollouts.joining import join_served_episode
from environments.rollouts.models import Message, Rollout
from runs.episodes import new_episode
from runs.imports.readers.fields import free_object
from runs.models import Run, Source
from runs.naming import join_run


def receive_events(caller: Caller, event_id: str, events: Sequence[Event]) -> None:
    """All of them are stored, or none. One that is here already changes nothing."""
    with holding(event_id):
        rollout = Rollout.objects.filter(pk=event_id).first()
        if rollout and rollout.owner != caller.user:
            raise ForbiddenError("A rollout with this id is someone else's.")
        if rollout and rollout.last_event_at is None:
            raise GoneError("The rollout was silent for a day, and takes no more events.")
        rollout = rollout or Rollout(event_id=event_id, owner=caller.user)
        for event in events:
            _take_note(rollout, event, caller)
        rollout.last_event_at = timezone.now()
        if rollout.episode_id is None:
            _open_episode(rollout, caller)
        messages = [_message(rollout, e) for e in events if isinstance(e, MessageEvent)]
        Message.objects.bulk_create(messages, ignore_conflicts=True)
        rebuild(rollout)
    # After the commit, as an episode that ends looks for its upload after its own. So whichever of
    # the two is later sees the other.
    join_served_episode(event_id)


def _take_note(rollout: Rollout, event: Event, caller: Caller) -> None:
    steps = [rollout.training_step, event.rollout_info.current_step if event.rollout_info else None]
    if isinstance(event, StartEvent) and rollout.run is None:
        _start(rollout, event, caller)
        steps.append(event.step)
    # The highest, so that the order of arrival makes no difference.
    rollout.training_step = max((step for step in steps if step is not None), default=None)
    rollout.served_id = rollout.served_id or event.served_id


def _start(rollout: Rollout, event: StartEvent, caller: Caller) -> None:
    spec = event.task_spec or {}
    question = spec.get("question")
    rollout.run = join_run(event.run_name, caller.user)
    rollout.task_key = first_name(spec, "id", "task_id")
    rollout.release = first_name(spec, "release")
    rollout.question = question if isinstance(question, str) else ""
    rollout.started_at = event.moment
    if event.run_info and event.run_info.model_name and not rollout.run.model:
        Run.objects.filter(pk=rollout.run.pk).update(model=event.run_info.model_name)


def _open_episode(rollout: Rollout, caller: Caller) -> None:
    """Messages that overtake their rollout's start wait in the run of those who name none."""
    episode = new_episode(rollout.run or join_daily_run(caller, environment_named("")), None)
    episode.source, episode.source_id = Source.UPLOADED, rollout.event_id
    episode.save()
    rollout.episode = episode
    rollout.save(force_insert=True)


def _message(rollout: Rollout, event: MessageEvent) -> Message:
    is_call = event.type == "tool_call"
    return Message(
        rollout=rollout,
        index=event.index,
        type=event.type,
        text="" if is_call else event.content or event.summary or "",
        name=event.name or "",
        input=free_object(event.content) if is_call else {},
        call_id=event.call_id or "",
        reward=event.reward,
        is_finished=bool(event.is_finished),
        logged_at=event.moment,
    )
