"""An identical fetch is paid for and stored once."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta

import pytest
from django.utils import timezone

from environments.outcomes import Outcome
from environments.research.shared_fetches import fetch_key, release_unless_final
from runs.models import Body, Episode, Step
from tasks_app.models import Task
from tasks_app.redaction import redact_task
from tests.support.accounts import token_for
from tests.support.agents import BareSession
from tests.support.fake_backsearch import service_error
from tests.support.servers import wait_until

URL = "https://news.example/long"
PAGE = "Ada Kessel built the bridge. " * 500


@pytest.fixture
def open_session(server, release, fake_backsearch):
    fake_backsearch.pages[URL] = {"text": PAGE}
    token = token_for("agent")
    # Midnight would otherwise give two sessions different cutoffs, or put theirs in the past.
    tomorrow = timezone.now().date() + timedelta(days=1)

    def opened(on=server, **options):
        session = BareSession(on, token).create(**options)
        Episode.objects.filter(session=session.sid).update(cutoff=tomorrow)
        return session

    return opened


def fetch(session, url=URL, prompt="Who?", call_id=None):
    result = session.call("web_fetch", call_id, url=url, prompt=prompt)[1]
    return result if isinstance(result, str) else result["output"]["blocks"][0]["text"]


def hold_fetches(archive, held):
    archive.intercept = lambda request: request.path == "/fetch" and held(request)


def test_another_episode_gets_the_same_page_without_asking_again(open_session, fake_backsearch):
    first = fetch(open_session())
    assert PAGE in first
    assert fetch(open_session(index=1), URL.replace("https", "http"), "Something else?") == first
    assert (len(fake_backsearch.bodies("/fetch")), Body.objects.count()) == (1, 1)
    assert [step.text for step in Step.objects.all()] == [first, first]


def test_a_search_that_is_made_again_with_no_id_is_paid_once(open_session, fake_backsearch):
    session = open_session()
    first = session.call("web_search", query="bridge")[1]
    assert session.call("web_search", query="bridge")[1] == first
    again = session.post(f"/api/v1/sessions/{session.sid}/tools/web_search", {"query": "bridge"})
    assert again.json()["text"] == first["output"]["blocks"][0]["text"]
    assert len(fake_backsearch.requests) == 1
    session.call("web_search", query="bridge", allowed_domains=["news.example"])
    assert len(fake_backsearch.requests) == 2


def test_a_missing_page_is_looked_for_once(open_session, fake_backsearch):
    first = fetch(open_session(), "https://news.example/missing")
    asked = len(fake_backsearch.bodies("/fetch"))
    assert fetch(open_session(), "https://news.example/missing") == first
    assert "not-found" in first
    assert len(fake_backsearch.bodies("/fetch")) == asked


def test_a_page_is_never_shared_across_cutoffs(open_session, fake_backsearch):
    fake_backsearch.pages[URL]["publish_date"] = "2024-06-01"
    assert PAGE in fetch(open_session())
    earlier = open_session()
    Episode.objects.filter(session=earlier.sid).update(cutoff=date(2024, 5, 1))
    assert "not-found" in fetch(earlier)


def test_a_refusal_is_not_shared(open_session, fake_backsearch):
    fake_backsearch.intercept = lambda request: request.path == "/fetch" and service_error(400)
    assert "web-service-error" in fetch(open_session())
    fake_backsearch.intercept = lambda request: None
    assert PAGE in fetch(open_session())


def test_a_refusal_is_not_shared_even_if_a_retry_took_the_key_for_it(open_session, fake_backsearch):
    fake_backsearch.intercept = lambda request: request.path == "/fetch" and service_error(400)
    fetch(open_session())
    step = Step.objects.get()
    Step.objects.update(state="pending", fetch_key=fetch_key(step.episode, step))
    release_unless_final(step, Outcome("error", "No.", "web-service-error"))
    assert Step.objects.get().fetch_key is None


def test_one_sessions_bad_key_does_not_fail_those_that_wait_on_it(
    open_session, fake_backsearch, held
):
    def refuse_the_bad_key(request):
        if request.path == "/fetch" and request.headers["X-API-Key"] == "bad":
            return held(request) or service_error(401)
        return None

    fake_backsearch.intercept = refuse_the_bad_key
    with ThreadPoolExecutor() as pool:
        refused = pool.submit(fetch, open_session(secrets={"openreward_api_key": "bad"}))
        wait_until(lambda: fake_backsearch.bodies("/fetch"))
        waiting = [pool.submit(fetch, open_session()) for _ in range(3)]
        wait_until(lambda: Step.objects.count() == 4)
        held.release()
    assert "no reward" in refused.result()
    assert all(PAGE in one.result() for one in waiting)
    assert len(fake_backsearch.bodies("/fetch")) == 2


def test_a_redacted_copy_is_not_served_to_other_episodes(open_session):
    fetch(open_session())
    redact_task(Task.objects.get(key="bridge"), by=None, extra=["Ada"])
    assert PAGE in fetch(open_session(index=1))


@pytest.mark.slow
def test_fetches_made_together_on_two_processes_ask_once(
    open_session, server, start_server, server_variables, fake_backsearch, held
):
    other = start_server(OPENAI_API_KEY="k", **server_variables)
    sessions = [open_session(on) for on in (server, other) * 4]
    hold_fetches(fake_backsearch, held)
    with ThreadPoolExecutor(len(sessions)) as pool:
        pages = pool.map(fetch, sessions)
        wait_until(lambda: Step.objects.count() == len(sessions))
        held.release()
    assert all(PAGE in page for page in pages)
    assert (len(fake_backsearch.bodies("/fetch")), Body.objects.count()) == (1, 1)


@pytest.mark.slow
def test_nobody_waits_for_ever_on_a_fetch_whose_process_has_died(
    open_session, start_server, server_variables, fake_backsearch, held
):
    server = start_server(ADR_ARCHIVE_TIMEOUT_SECONDS=6, OPENAI_API_KEY="k", **server_variables)
    dead, *waiting = (open_session(server) for _ in range(5))
    hold_fetches(fake_backsearch, held)
    with ThreadPoolExecutor() as pool:
        pool.submit(fetch, dead, call_id="first")
        wait_until(lambda: fake_backsearch.bodies("/fetch"))
        server.kill()
    held.release()
    server.start()
    # Long enough for the other waiters to find the first one's successor at work.
    fake_backsearch.intercept = lambda request: request.path == "/fetch" and time.sleep(0.5)
    with ThreadPoolExecutor() as pool:
        assert all(PAGE in page for page in pool.map(fetch, waiting))
    assert PAGE in fetch(dead, call_id="first")
    assert len(fake_backsearch.bodies("/fetch")) == 2


@pytest.mark.slow
def test_a_search_retried_on_another_process_waits_for_the_first(
    open_session, start_server, server_variables, fake_backsearch, held
):
    other = start_server(OPENAI_API_KEY="k", **server_variables)
    session = open_session()
    elsewhere = BareSession(other, session.headers["X-API-Key"], session.sid)
    fake_backsearch.intercept = held
    with ThreadPoolExecutor() as pool:
        first = pool.submit(session.call, "web_search", "id-1", query="bridge")
        wait_until(lambda: fake_backsearch.requests)
        second = pool.submit(elsewhere.call, "web_search", "id-1", query="bridge")
        # Longer than a silent call is waited for.
        wait_until(Step.objects.filter(seconds__gt=7).exists)
        held.release()
    assert first.result() == second.result()
    assert len(fake_backsearch.requests) == 1
