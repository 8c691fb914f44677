"""Opening a session, which starts its episode in a run."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date

from django.db import IntegrityError, transaction

from adr_site.db.prepared import insert
from adr_site.errors import InputError
from adr_site.text import digest
from environments import catalog
from environments.base import TRAIN, Environment, Opening, SessionRequest
from environments.callers import Caller
from environments.keys import Keys, seal
from environments.limits import check_room_for_session
from environments.models import Session
from environments.sessions import get_session, is_taken, log_when_stored, was_opened_by
from runs.episodes import new_episode
from runs.models import Run
from runs.naming import daily_run_name, join_run
from tasks_app.models import ReleaseItem


@dataclass(frozen=True)
class Terms:
    """What an episode is played under. None of it changes during the episode."""

    run: Run
    judge: str
    # Empty in an environment that has no web, and so no cutoff.
    archive: str
    keys: Keys = field(default_factory=Keys)
    cutoff: date | None = None
    training_step: int | None = None
    split: str = TRAIN


def open_session(caller: Caller, sid: str, request: SessionRequest) -> Session:
    """Start an episode. The same request under the same id gives the same session again."""
    request_digest = digest(repr(request))
    if not is_taken(sid):
        environment = catalog.environment_named(request.environment)
        item = catalog.requested_item(environment, request)
        # A retry of this request may get there first.
        with suppress(IntegrityError), transaction.atomic():
            check_room_for_session(caller)
            run = _run_to_join(caller, request, environment)
            return environment.open(Opening(caller, sid, request, request_digest, item, run))
    if not was_opened_by(caller, sid, request_digest):
        raise InputError("A session with this id already exists.")
    return get_session(caller, sid)


@transaction.atomic(savepoint=False)
def create_session(
    caller: Caller, sid: str, item: ReleaseItem, terms: Terms, request_digest: str = ""
) -> Session:
    episode = new_episode(terms.run, item.version)
    episode.release, episode.archive = item.release, terms.archive
    if terms.archive:
        episode.cutoff = terms.cutoff or item.cutoff or episode.started_at.date()
    episode.training_step = terms.training_step
    insert(episode)
    session = Session(
        sid=sid,
        episode=episode,
        owner=caller.user,
        request_digest=request_digest,
        split=terms.split,
        judge=terms.judge,
        sealed_keys=seal(terms.keys),
        may_use_server_keys=caller.may_use_server_keys,
        last_seen_at=episode.started_at,
        # The built-in agent has no token, and its own limit.
        open_for=caller.token_number if request_digest else None,
    )
    insert(session)
    log_when_stored(episode, "Started")
    return session


def _run_to_join(caller: Caller, request: SessionRequest, environment: Environment) -> Run:
    if request.run:
        return join_run(request.run, caller.user)
    return join_daily_run(caller, environment)


def join_daily_run(caller: Caller, environment: Environment) -> Run:
    """Agents that name no run get one for each token, day and environment."""
    return join_run(daily_run_name(caller.token) + _suffix(environment), caller.user)


def is_daily_run(run: Run) -> bool:
    who = rf"{re.escape(str(run.created_by))} \S+" if run.created_by else "open"
    suffixes = "|".join(re.escape(_suffix(environment)) for environment in catalog.environments())
    return bool(re.fullmatch(rf"{who} \d{{4}}-\d\d-\d\d(?:{suffixes})", run.name))


def _suffix(environment: Environment) -> str:
    """Two environments' rewards cannot be averaged, so only the default one has the bare name."""
    return "" if environment is catalog.environments()[0] else f" {environment.name}"
