"""Which judge a regrade uses, who may pay at one time, and going back to an earlier grading."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from uuid import uuid4

import pytest
from django.core.management import CommandError
from django.db import connections
from django.utils import timezone

from grading.models import Grade
from runs.models import Episode, Run, Source
from runs.transcripts.corrections import correct_verdict
from tasks_app import changes
from tests.support.episodes import make_episode
from tests.support.jobs import run_queued_jobs
from tests.support.reviews import change_elsewhere
from tests.support.servers import wait_until
from tests.support.tasks import RUBRIC, command, make_task

pytestmark = pytest.mark.django_db(transaction=True)

OPENED, BUILDER, SPAN, BLUNDER = (item["criterion"] for item in RUBRIC)


@pytest.fixture
def run(settings, fake_openai):
    settings.ADR_JUDGE_MODEL = "offline"
    task = make_task(included=True)
    make_episode(task, [1, 0, 0, 0], answer=BUILDER, judge="its-own")
    return make_episode(task, [1, 1, 1, 0], answer=SPAN, judge="its-own").run


@pytest.fixture
def pages(pages_as):
    return pages_as("researcher")


def stored(field="reward"):
    return list(Episode.objects.order_by("pk").values_list(field, flat=True))


def models_called(fake_openai):
    return [request.json["model"] for request in fake_openai.requests]


def accept(**changed):
    version = change_elsewhere(**changed)
    changes.include(version.task, version, by=None)


@pytest.mark.parametrize("way", ["page", "route", "command"])
def test_a_regrade_starts_from_the_runs_own_judge(run, pages, api_as, fake_openai, way):
    accept(c2={"criterion": "Names the firm"})
    if way == "page":
        assert 'name="judge" value="its-own"' in pages.get(f"/runs/{run.pk}/regrade/").text
        pages.post(f"/runs/{run.pk}/regrade/", {"judge": "its-own", "others": ""})
    elif way == "route":
        api, route = api_as("researcher"), f"/api/v1/runs/{run.pk}/regrade"
        assert [api.get(route).json()[name] for name in ("judge", "calls")] == ["its-own", 2]
        assert api.get(f"{route}?judge=other").json()["calls"] == 8
        api.post(route, {})
    else:
        command("regrade", run.name)
    run_queued_jobs()
    assert (models_called(fake_openai), stored()) == (["its-own"] * 2, [0.5, 0.7])


def test_the_page_uses_the_typed_judge_and_its_job_names_the_run(run, pages, fake_openai):
    pages.post(f"/runs/{run.pk}/regrade/", {"judge": " typed ", "others": ""})
    assert run.name in pages.get("/jobs/").text
    run_queued_jobs()
    assert (models_called(fake_openai), stored()) == (["typed"] * 8, [0.3, 0.2])


def test_the_offline_judge_replaces_a_claim_only_when_it_is_chosen(pages, settings):
    settings.ADR_JUDGE_MODEL = "offline"
    claim = {"source": Source.IMPORTED, "reward": 0.9, "claimed_reward": 0.9}
    run = make_episode(make_task(included=True), **claim).run

    refused = pages.post(f"/runs/{run.pk}/regrade/", {"judge": "", "others": "replace"})
    assert refused.status_code == 400
    assert ("the option “Judge”" in refused.text, "--judge" in refused.text) == (True, False)
    assert stored() == [0.9]

    command("regrade", run.name)  # Whoever runs a command has set ADR_JUDGE_MODEL.
    assert stored() == [0]
    command("choose_grading", run.name, "claimed")
    assert (stored(), Episode.objects.get().reward_is_claimed) == ([0.9], True)


def test_a_judge_without_a_key_starts_no_job(run, pages, api_as, settings):
    settings.OPENAI_API_KEY = ""
    page = pages.post(f"/runs/{run.pk}/regrade/", {"judge": "typed"})
    reply = api_as("researcher").post(f"/api/v1/runs/{run.pk}/regrade", {"judge": "typed"})
    assert (page.status_code, reply.status_code, run_queued_jobs()) == (400, 400, None)
    assert ("needs a key" in page.text, 'value="typed"' in page.text) == (True, True)


def test_any_earlier_grading_can_be_chosen_with_no_call(run, api_as, fake_openai):
    correct_verdict(run.episodes.earliest("pk"), SPAN, True, by=None)
    command("regrade", run.name, "--judge", "second")
    accept(c2={"points": 13})
    command("regrade", run.name)
    api, route = api_as("researcher"), f"/api/v1/runs/{run.pk}/gradings"
    calls, grades = len(fake_openai.requests), Grade.objects.count()

    listed = api.get(route).json()["results"]
    assert [(one["judges"], one["mean"], one["counts"]) for one in listed] == [
        (["its-own"], 0.75, False),
        (["second"], 0.25, False),
        (["second"], 0.375, True),
    ]
    for one, rewards in zip(listed, [[0.5, 1], [0.3, 0.2], [0.65, 0.1]], strict=True):
        assert api.post(route, {"id": one["id"]}).status_code == 200
        assert (stored(), stored("judge")) == (rewards, one["judges"] * 2)
    assert "<- counts" in command("choose_grading", run.name, "first").splitlines()[0]
    assert (stored("corrected_reward"), stored("paid_reward")) == ([0.7, 1], [0.5, 1])
    assert (len(fake_openai.requests), Grade.objects.count()) == (calls, grades)
    assert api.post(route, {"id": "last"}).status_code == 404


def test_an_earlier_grades_verdicts_can_be_read_but_not_corrected(run, pages, api_as):
    command("regrade", run.name, "--judge", "second")
    episode = run.episodes.earliest("pk")
    now, earlier = (
        api_as("researcher").get(f"/api/v1/episodes/{episode.uid}/grades").json()["results"]
    )
    assert (now["counts"], earlier["counts"], earlier["verdicts"][0]["met"]) == (True, False, True)

    query = f"?grade={earlier['id']}"
    assert f'href="{query}"' in pages.get(episode.get_absolute_url()).text
    page = pages.get(episode.get_absolute_url() + query)
    assert f'href="{episode.get_absolute_url()}next/"' in page.text
    assert page.context["card"].tally.reward == 0.5
    assert ("do not count" in page.text, "data-correct=" in page.text) == (True, False)
    other = run.episodes.latest("pk").grade_id
    assert pages.get(f"{episode.get_absolute_url()}?grade={other}").status_code == 404


def test_nothing_else_pays_or_chooses_beside_a_running_job(run, api_as, fake_openai, held):
    def work():
        try:
            return run_queued_jobs()
        finally:
            connections.close_all()

    api, route = api_as("researcher"), f"/api/v1/runs/{run.pk}"
    api.post(f"{route}/regrade", {"judge": "second"})
    fake_openai.intercept = held
    with ThreadPoolExecutor() as pool:
        job = pool.submit(work)
        try:
            wait_until(lambda: fake_openai.requests)
            with pytest.raises(CommandError, match="is being regraded"):
                command("regrade", run.name, "--judge", "second")
            assert api.post(f"{route}/regrade", {"judge": "second"}).status_code == 409
            assert api.post(f"{route}/gradings", {"id": "first"}).status_code == 409
            assert api.delete(route).status_code == 409
        finally:
            held.release()
    assert (job.result().result["graded"], len(fake_openai.requests)) == (2, 8)


def test_a_job_that_was_queued_does_not_pay_for_what_a_command_has_done(run, api_as, fake_openai):
    api_as("researcher").post(f"/api/v1/runs/{run.pk}/regrade", {"judge": "second"})
    command("regrade", run.name, "--judge", "second")
    assert (run_queued_jobs().result["calls"], len(fake_openai.requests)) == (0, 8)


def test_a_regrade_that_was_killed_is_waited_out(run):
    Run.objects.update(regrader=uuid4(), regrading_until=timezone.now() + timedelta(seconds=0.5))
    assert "Graded 2 episodes" in command("regrade", run.name, "--judge", "second")


# Last, as no regrade can run in this thread once Playwright's event loop does.
def test_a_judge_typed_in_a_browser_is_used_and_can_be_undone(run, server, page_as):
    from playwright.sync_api import expect

    page = page_as(server, "researcher")
    page.goto(f"{server.url}/runs/{run.pk}/regrade/")
    expect(page.get_by_label("Judge", exact=True)).to_have_value("its-own")
    page.get_by_label("Judge", exact=True).fill("offline")
    expect(page.locator("#plan")).to_contain_text("2 rewards that another judge gave")
    page.get_by_role("button", name="Regrade").click()
    page.get_by_role("link", name="Earlier gradings").and_(page.locator(".button")).click()
    assert stored("judge") == ["offline"] * 2
    page.get_by_role("button", name="Let this count").click()
    expect(page.get_by_text("This grading now counts")).to_be_visible()
    assert stored() == [0.5, 1]
