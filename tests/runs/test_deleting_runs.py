import pytest
from django.core.management import CommandError

from runs.models import Run
from runs.transcripts.corrections import correct_verdict
from tests.support.episodes import make_episode
from tests.support.tasks import RUBRIC, command, make_task, read_jsonl

pytestmark = pytest.mark.django_db


@pytest.fixture
def episode():
    task = make_task(included=True)
    make_episode(task, [1, 1, 1, 0], run="kept")
    episode = make_episode(task, [1, 0, 0, 0], run="mistake")
    correct_verdict(episode, RUBRIC[1]["criterion"], True, by=None, note="It does.")
    return episode


@pytest.mark.parametrize("way", ["command", "page", "route"])
def test_a_deleted_run_is_nowhere_and_comes_back_whole(episode, pages_as, api_as, tmp_path, way):
    pages, api, pk = pages_as("researcher"), api_as("researcher"), episode.run_id
    delete, restore = {
        "command": [
            lambda: command("delete_run", "mistake"),
            lambda: command("restore_run", "mistake"),
        ],
        "page": [
            lambda: pages.post(f"/runs/{pk}/delete/"),
            lambda: pages.post(f"/runs/{pk}/restore/"),
        ],
        "route": [
            lambda: api.delete(f"/api/v1/runs/{pk}"),
            lambda: api.post(f"/api/v1/runs/{pk}/restore", {}),
        ],
    }[way]

    def exported():
        command("export_episodes", "--out", tmp_path / "all.jsonl")
        return read_jsonl(tmp_path / "all.jsonl")

    def names(route):
        return [run["name"] for run in api.get(f"/api/v1/{route}").json()["results"]]

    kept, _ = before = exported()
    delete()
    assert (exported(), names("runs"), names("runs/deleted")) == ([kept], ["kept"], ["mistake"])
    assert "mistake" in pages.get("/runs/deleted/").text
    for path in ("/runs/", "/runs/compare/"):
        assert "mistake" not in pages.get(path).text
    for path in (f"/runs/{pk}/", episode.get_absolute_url()):
        page = pages.get(path)
        assert (page.status_code, "list of deleted runs" in page.text) == (404, True)
    fix = {"criterion_id": "c2", "points": 1}
    preview = api.post(f"/api/v1/episodes/{kept['id']}/fixes/preview", fix).json()
    assert len(preview["episodes"]) == 1
    assert api.get(f"/api/v1/audit?run={pk}").status_code == 400

    restore()
    assert (exported(), names("runs/deleted")) == (before, [])


def test_a_run_is_never_restored_into_one_that_took_its_name(episode, pages_as):
    command("delete_run", "mistake")
    with pytest.raises(CommandError, match="adr restore_run"):
        command("regrade", "mistake")
    successor = make_episode(episode.task, run="mistake").run

    with pytest.raises(CommandError, match="--name"):
        command("restore_run", "mistake")
    pages, path = pages_as("researcher"), f"/runs/{episode.run_id}/restore/"
    refused = pages.post(path, {"name": "mistake"}, follow=True).text
    assert ("Another run is named" in refused, "--name" in refused) == (True, False)

    pages.post(path, {"name": "first try"})
    assert (Run.objects.get(name="first try"), successor.episodes.count()) == (episode.run, 1)


@pytest.mark.parametrize("role", ["reviewer", "agent"])
def test_only_those_who_read_runs_delete_them(episode, api_as, role):
    assert api_as(role).delete(f"/api/v1/runs/{episode.run_id}").status_code == 403
    assert Run.objects.count() == 2
