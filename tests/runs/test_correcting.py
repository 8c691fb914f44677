import pandas
import pytest

from grading.core.verdicts import Finding
from grading.models import Correction, Verdict
from runs.models import Body
from tasks_app.redaction import redact_task
from tests.support.episodes import fetch_step, make_episode
from tests.support.tasks import RUBRIC, command, make_task, read_jsonl

OPENED, BUILDER, SPAN, BLUNDER = (item["criterion"] for item in RUBRIC)


@pytest.fixture
def episode(db):
    steps = [fetch_step("https://a.example", "long page " * 500)]
    return make_episode(make_task(included=True), [1, 0, 0, 1], steps=steps)


@pytest.fixture
def correct(api_as, episode):
    api = api_as("researcher")
    return lambda wording, met, **more: api.post(
        f"/api/v1/episodes/{episode.uid}/corrections", {"criterion": wording, "met": met, **more}
    )


def test_a_correction_moves_only_the_corrected_reward_and_can_be_taken_back(correct):
    rewards = [
        correct(wording, met).json()
        for wording, met in [(BUILDER, True), (BLUNDER, False), (OPENED, True), (BUILDER, None)]
    ]
    assert [item["corrected_reward"] for item in rewards] == [0.4, 0.8, 0.8, 0.5]
    assert {(item["reward"], item["paid_reward"]) for item in rewards} == {(0.1, 0.1)}
    assert Correction.objects.count() == 4


def test_a_correction_of_a_wording_that_was_not_judged_is_refused(correct):
    assert correct("Something else", True).status_code == 409


def test_exports_say_which_reward_and_verdict_is_whose(episode, correct, tmp_path):
    correct(BLUNDER, False, note="It says the opposite.")
    make_episode(episode.task, run="other")
    command("export_episodes", "--out", tmp_path / "all.jsonl")
    graded, ungraded = read_jsonl(tmp_path / "all.jsonl")
    assert (graded["reward"], graded["corrected_reward"], graded["task_id"]) == (0.1, 0.5, "bridge")
    penalty = graded["verdicts"][3]
    assert (penalty["met"], penalty["corrected_met"]) == (True, False)
    assert penalty["correction_note"] == "It says the opposite."
    assert graded["steps"][0]["text"] == "long page " * 500
    assert [ungraded[name] for name in ("status", "reward", "corrected_reward", "answer")] == [
        "ungraded",
        None,
        None,
        "An answer.",
    ]

    command("export_episodes", "--out", tmp_path / "one.parquet", "--run", "baseline")
    [row] = pandas.read_parquet(tmp_path / "one.parquet").to_dict("records")
    assert set(row) == set(graded)
    assert list(row["verdicts"]) == graded["verdicts"]


@pytest.mark.django_db
def test_redacting_a_task_clears_its_episodes_too(tmp_path):
    address = "test-person@mail.example"
    task = make_task(question=f"Who is {address}?", rubric=[{"criterion": address, "points": 1}])
    steps = [fetch_step(f"https://a.example/?q={address}", f"About {address}. " * 100)]
    make_episode(task, [Finding(True, address, address)], answer=address, steps=steps)

    redact_task(task, by=None)

    command("export_episodes", "--out", tmp_path / "all.jsonl")
    assert address not in (tmp_path / "all.jsonl").read_text()
    assert not Body.objects.filter(text__contains=address).exists()
    task.refresh_from_db()
    assert Verdict.objects.get().wording == task.versions.get().rubric[0].wording


def test_a_note_needs_no_correction_and_outlasts_one(api_as, episode, correct):
    api, url = api_as("researcher"), f"/api/v1/episodes/{episode.uid}"

    def stored():
        verdict = api.get(url).json()["verdicts"][1]
        return verdict["corrected_met"], verdict["correction_note"]

    assert api.post(f"{url}/corrections", {"criterion": BUILDER}).status_code == 400
    api.post(f"{url}/corrections", {"criterion": BUILDER, "note": "Unsure."})
    assert stored() == (None, "Unsure.")
    correct(BUILDER, True)
    assert stored() == (True, "Unsure.")
    api.post(f"{url}/corrections", {"criterion": BUILDER, "note": "Sure.", "replaces_note": ""})
    assert stored() == (True, "Unsure. / Sure.")
    correct(BUILDER, None)
    assert stored() == (None, "Unsure. / Sure.")
