"""Playing what a run is missing, many episodes at once."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from functools import partial

from django.utils import timezone

from adr_site.db.access import in_db
from adr_site.errors import AppError, GoneError, UnavailableError
from adr_site.jobs.kinds import Cancelled
from adr_site.loops import run_async
from adr_site.progress import Progress, no_progress
from environments.agent import attempts
from environments.agent.attempts import CANCELLED, DIED, Lease, Rollout, end_attempt, take_lease
from environments.agent.endpoint import agent_client, keep_to_one_endpoint, require_keys
from environments.agent.episodes import OutageError, ResearchEpisode, ScenarioEpisode
from environments.agent.loop import DEPARTURES, Conversation, Model, play
from environments.agent.plans import Plan
from environments.gaia2.playing import NotPlayableError
from environments.sessions import close_session
from grading.core.model_client import AccountError, ModelError
from grading.costs import Bill, Line
from grading.grades import judge_the_rest
from grading.judges import server_judge
from runs.models import Episode, EpisodeStatus, Run
from runs.regrade.lease import grading_alone
from runs.regrade.running import LateGrade, store_late_grade

OUTAGES_IN_A_ROW = 5
_BEAT_SECONDS = 0.5


class Watcher:
    """Hears what happens in a run. It is called on the event loop, so it must not query."""

    def note(self, *lines: str) -> None:
        pass

    def began(self, episode: Episode) -> None:
        pass

    def step(self, kind: str, text: str) -> None:
        pass

    def ended(self, episode: Episode, done: int, total: int) -> None:
        pass


def play_run(
    run: Run,
    progress: Progress = no_progress,
    watcher: Watcher | None = None,
    concurrency: int | None = None,
) -> None:
    """Play the missing rollouts, and grade the answers that lack a grade.

    However this ends, it leaves no episode open.
    """
    plan = Plan.of(run)
    require_keys(plan)
    lease, stop_reason = take_lease(run), DIED
    try:
        _Runner(lease, plan, watcher or Watcher()).run(progress, concurrency or plan.concurrency)
        stop_reason = ""
    except (Cancelled, KeyboardInterrupt):
        stop_reason = CANCELLED
        raise
    except AppError as error:
        stop_reason = str(error)
        raise
    finally:
        lease.give_back(stop_reason)


class _Runner:
    def __init__(self, lease: Lease, plan: Plan, watcher: Watcher) -> None:
        self._lease, self._plan, self._watcher = lease, plan, watcher
        self._caller = attempts.caller_of(lease.run)
        self._model = Model(
            plan.model,
            agent_client(),
            api=plan.api,
            effort=plan.effort,
            on_departure=self._departed,
        )
        # Each piece of work gives its episode's id.
        self._waiting: deque[Callable[[], Awaitable[int]]] = deque()
        self._done = self._outages = 0
        self._stop_reason = ""

    def run(self, progress: Progress, concurrency: int) -> None:
        run = self._lease.run
        ungraded = attempts.ungraded_episodes(run)
        missing = attempts.missing_rollouts(run, self._plan)
        self._done = self._plan.episodes - len(ungraded) - len(missing)
        if missing:
            keep_to_one_endpoint(run)
        if ungraded:
            self._waiting += (partial(self._grade, pk) for pk in ungraded)
            # A regrade beside it would pay for the same verdicts.
            with grading_alone(run):
                run_async(self._work_through(progress, concurrency))
        self._waiting += (partial(self._play, one) for one in missing)
        run_async(self._work_through(progress, concurrency))

    async def _work_through(self, progress: Progress, concurrency: int) -> None:
        workers = {asyncio.create_task(self._work()) for _ in range(concurrency)}
        try:
            while workers:
                progress(self._done, self._plan.episodes)
                if await in_db(self._lease.renew):
                    raise Cancelled
                ended, _ = await asyncio.wait(workers, timeout=_BEAT_SECONDS)
                for worker in ended:
                    worker.result()
                workers -= ended
        finally:
            for worker in workers:
                worker.cancel()
            await asyncio.gather(*workers, return_exceptions=True)
        progress(self._done, self._plan.episodes)
        if self._stop_reason:
            raise UnavailableError(self._stop_reason)

    async def _work(self) -> None:
        # After a stop, episodes under way go on if they can: their turns so far are paid for.
        while self._waiting and not self._stop_reason:
            episode = await in_db(_episode, await self._waiting.popleft()())
            self._done += 1
            self._watcher.ended(episode, self._done, self._plan.episodes)
            is_outage = episode.status in (EpisodeStatus.FAILED, EpisodeStatus.UNGRADED)
            self._outages = self._outages + 1 if is_outage else 0
            if self._outages >= OUTAGES_IN_A_ROW and self._waiting:
                self._stop(f"{OUTAGES_IN_A_ROW} episodes in a row met an outage.")

    async def _play(self, rollout: Rollout) -> int:
        session = await in_db(self._lease.begin, self._plan, rollout)
        self._watcher.began(session.episode)
        name, sid = self._plan.model, session.sid
        bill = Bill({}, {name: Line()})
        kind = ScenarioEpisode if self._plan.plays_scenarios else ResearchEpisode
        episode = kind(self._caller, session, bill.lines[name], self._watcher.step)
        try:
            await episode.begin()
            talk = Conversation(self._model, episode.prompt, episode.tools, partial(bill.add, name))
            await play(talk, episode, self._plan.max_turns)
        except ModelError as error:
            reason = f"The agent's model failed. {error}"
            if isinstance(error, AccountError):
                self._stop(reason)
            await in_db(end_attempt, sid, reason, EpisodeStatus.FAILED)
        except OutageError as error:
            if error.is_account_fault:
                self._stop(str(error))
        except (GoneError, NotPlayableError):
            pass  # It expired while this machine slept, or would not load. A resume tries again.
        finally:
            # Unusable replies are paid for too.
            await in_db(attempts.store_usage, session.episode, bill.lines[name])
        await in_db(close_session, self._caller, sid)
        return session.episode.pk

    async def _grade(self, episode_id: int) -> int:
        read_at = timezone.now()
        episode = await in_db(_episode, episode_id)
        if episode.grade_id:  # A regrade got there first.
            return episode_id
        assert episode.answer is not None
        assert episode.version is not None
        judge = server_judge(self._plan.judge)
        judgement = await judge_the_rest(episode.answer, episode.version, judge)
        late = LateGrade(episode_id, episode.answer, episode.version, judgement, read_at)
        await in_db(store_late_grade, late)
        if isinstance(judgement.error, AccountError):
            self._stop(f"The judge failed. {judgement.error}")
        return episode_id

    async def _departed(self, how: str) -> None:
        self._watcher.note(DEPARTURES[how])
        await in_db(self._lease.row.update, **{how: True})

    def _stop(self, reason: str) -> None:
        self._stop_reason = self._stop_reason or reason


def _episode(episode_id: int) -> Episode:
    return Episode.objects.select_related("task", "attempt", "answer", "version").get(pk=episode_id)
