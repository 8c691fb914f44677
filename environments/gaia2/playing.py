"""Having a worker run an episode's calls, in the order in which they were stored."""

import asyncio
import logging
from functools import partial
from weakref import WeakValueDictionary

from adr_site.db.access import in_db, in_db_patiently
from adr_site.errors import AppError, UnavailableError
from adr_site.text import shorten
from are_gaia2 import errors, pool, records
from environments.calls import is_running
from environments.gaia2 import log
from environments.gaia2.actions import action_of
from environments.gaia2.engine import digest_in, stored_scenario, workers
from environments.gaia2.models import ModelCall
from environments.gaia2.opening import Rules
from environments.heartbeats import wait_or_take_over
from environments.models import Session
from environments.outcomes import (
    OUTAGE,
    USAGE_REQUIRED,
    Outcome,
    refusal,
    store_outcome,
    stored_outcome,
)
from environments.sessions import spendable_keys
from grading.core.model_client import AccountError, ModelClient, Tuning, Usage
from grading.limit import shared_limit
from runs.models import Details, Step

logger = logging.getLogger(__name__)

# These only save work. Between processes, the first outcome to be stored counts.
_turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()


class NotPlayableError(AppError):
    # Not 503, which invites a retry: the episode is over.
    status = 424
    code = OUTAGE


async def opening_of(session: Session) -> records.Opening:
    try:
        return await workers().start(await in_db(_episode, session))
    except errors.Gaia2Error as error:
        # Once it has been played, merely looking at an episode must not end it.
        if await in_db(session.episode.gaia2_log.exists):
            raise UnavailableError("ARE could not load the scenario just now. Try again.") from None
        await _fail(session, None, error)
        raise NotPlayableError(log.no_verdict().text) from None


async def run_call(session: Session, step: Step) -> Outcome:
    """Earlier calls come first, even those of a process that has died."""
    episode = await in_db(_episode, session)
    async with _turns.setdefault(episode.key, asyncio.Lock()):
        while isinstance(due := await in_db(log.outcome_or_due, step), log.Due):
            if episode.model and not is_running(due.step):
                # Its own process may be paying a model for it.
                await wait_or_take_over(due.step)
                if await in_db(stored_outcome, due.step):
                    continue
            outcome = await _run(session, episode, due)
            if outcome and due.step.pk == step.pk:
                return outcome
        return due


async def _run(session: Session, episode: pool.Episode, due: log.Due) -> Outcome | None:
    try:
        answer = await workers().step(episode, due.log, action_of(due.step.name, due.step.input))
    except errors.UsageRequiredError as error:
        await in_db(store_outcome, due.step, refusal(USAGE_REQUIRED, str(error)))
    except errors.Gaia2Error as error:
        await _fail(session, due.step, error)
    else:
        return await in_db_patiently(log.keep_step, session.sid, due, answer)
    return None


async def _fail(session: Session, step: Step | None, error: Exception) -> None:
    logger.warning("Episode %s: %s", session.episode.uid, shorten(str(error), 1000))
    account = isinstance(error.__cause__, AccountError)
    await in_db(log.keep_failure, session.sid, step, str(error), account=account)


def _episode(session: Session) -> pool.Episode:
    details = Details.objects.values_list("record", "episode__version__sources")
    record, sources = details.get(episode=session.episode_id)
    rules, scenario = Rules.of(record), stored_scenario(digest_in(sources))
    model = partial(_ask, session, rules) if rules.models else None
    return pool.Episode(str(session.episode.uid), scenario, rules.settings, model)


async def _ask(session: Session, rules: Rules, request: records.ModelRequest) -> records.ModelReply:
    tries: list[Usage] = []
    client = ModelClient(spendable_keys(session).judge, limit=shared_limit, on_usage=tries.append)
    model = rules.models[request.role]
    tuning = Tuning.STEADY if request.role == "judge" else Tuning.AS_GIVEN
    text, _ = await client.chat({"model": model, "messages": request.messages}, str, tuning)
    paid = [ModelCall(episode=session.episode, model=model[:200], **vars(one)) for one in tries]
    await in_db_patiently(ModelCall.objects.bulk_create, paid)
    # Only the reply that is used goes on the clock, so a retry does not change the reward.
    if (used := tries[-1]) == Usage():
        return records.ModelReply(text=text)
    return records.ModelReply(
        text=text, prompt_tokens=used.input_tokens, completion_tokens=used.output_tokens
    )
