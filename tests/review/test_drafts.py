import pytest

from review.models import Draft, Review
from tasks_app.redaction import redact_task
from tests.support.reviews import change_elsewhere, edits_to
from tests.support.tasks import make_task

pytestmark = pytest.mark.django_db

ADDRESS = "kim.test@mailbox.org"


def test_a_half_typed_draft_comes_back_exactly_and_to_its_author_alone(first, second):
    make_task()
    edits = edits_to(question="", c1={"criterion": "  States tha", "points": "-"})
    first.save_draft("bridge", edits, reason="Too ", trial_answer="It opened\n")
    draft = first.look("bridge")["draft"]
    assert (draft["edits"], draft["reason"], draft["trial_answer"]) == (
        edits,
        "Too ",
        "It opened\n",
    )
    assert second.look("bridge")["draft"] is None
    second.call("delete", "bridge", "draft")
    assert Draft.objects.count() == 1
    first.decide("bridge")
    assert Draft.objects.count() == 0


def test_a_draft_outlives_someone_elses_decision_and_is_listed(first, second, pages_as):
    make_task()
    first.save_draft("bridge", edits_to(question="My wording"))
    second.decide("bridge")
    assert "My wording" in pages_as("reviewer", "test-reviewer-1").get("/review/drafts/").text


def merge(reviewer, edits, **fields):
    return reviewer.call("post", "bridge", "merge", {"version": 1, "edits": edits, **fields}).json()


def test_edits_that_do_not_meet_the_new_version_are_carried_over(first):
    make_task()
    mine = edits_to(c1={"points": 9}, c2=None)
    change_elsewhere(question="Newer?", c1={"criterion": "Gives 1931"})
    assert merge(first, mine)["edits"] == edits_to(c1={"points": 9}, c2=None)


def test_a_clash_waits_for_a_choice(first):
    make_task()
    mine = edits_to(c1={"points": "9."}, c3={"points": 4})
    change_elsewhere(c1=None)
    shown = merge(first, mine)
    [clash] = shown["clashes"]
    assert shown["edits"] is None
    for pick, points in enumerate((["9.", 3, 4, -4], [3, 4, -4])):
        merged = merge(first, mine, picks={clash["part"]: pick})["edits"]
        assert [item["points"] for item in merged["rubric"]] == points


def test_redaction_scrubs_drafts_and_reviews(first, second, settings):
    settings.ADR_REVIEWS_PER_TASK = 2
    task = make_task(question=f"When did it open? Write to {ADDRESS}")
    edits = edits_to(c1={"criterion": f"Writes to {ADDRESS}", "support": ADDRESS})
    first.save_draft("bridge", edits, reason=ADDRESS, trial_answer=ADDRESS)
    second.decide("bridge", "exclude", reason=f"Has {ADDRESS}", edits=edits)
    redact_task(task, by=None)
    kept = str([*Draft.objects.values(), *Review.objects.values()])
    assert ADDRESS not in kept
    assert kept.count("[redacted]") == 9


def test_a_page_that_was_open_during_a_redaction_cannot_bring_the_words_back(first):
    task = make_task(question=f"When did it open? Write to {ADDRESS}")
    revision, edits = first.next()["revision"], edits_to(c1={"points": 9})
    redact_task(task, by=None)
    first.save_draft("bridge", edits)
    assert (
        "redacted" in first.decide("bridge", edits=edits, revision=revision, expect=409)["detail"]
    )
    assert ADDRESS not in str([merge(first, edits), *Draft.objects.values()])
    first.decide("bridge", edits=edits)
    assert ADDRESS not in str(Review.objects.values())
