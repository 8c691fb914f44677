"""One reviewer with the same task open twice."""

import pytest
from playwright.sync_api import expect

from review.models import Draft, Review
from tests.support.reviews import Screen, change_elsewhere, edits_to, rubric_of, status_of
from tests.support.servers import wait_until
from tests.support.tasks import RUBRIC, make_task

SECOND = RUBRIC[1]["criterion"]
EARLIER, LATER = "2026-01-01T10:00:00.123Z", "2026-01-01T11:00:00.456Z"


@pytest.fixture(autouse=True)
def task(transactional_db):
    return make_task()


@pytest.fixture
def two_drafts(first):
    first.save_draft("bridge", edits_to(c1={"points": 9}), tab="left", written_at=EARLIER)
    first.save_draft("bridge", edits_to(c2={"points": 7}), tab="right", written_at=LATER)


def tabs_with_drafts():
    return sorted(Draft.objects.values_list("tab", flat=True))


def test_each_tab_keeps_its_own_draft_and_the_task_is_listed_once(first, two_drafts, client):
    first.save_draft("bridge", edits_to(c2={"points": 8}), tab="right", written_at=LATER)
    shown = first.look("bridge")
    assert shown["draft"]["edits"] == edits_to(c2={"points": 8})
    assert [draft["edits"] for draft in shown["older_drafts"]] == [edits_to(c1={"points": 9})]
    assert first.client.get("/api/v1/review/counts").json()["my_drafts"] == 1
    client.force_login(first.user)
    assert client.get("/review/drafts/").text.count("last typed") == 1


@pytest.mark.parametrize(
    ("query", "left"),
    [("tab=right", ["left"]), (f"tab=right&seen={EARLIER}", []), ("", ["left", "right"])],
)
def test_discarding_spares_a_draft_that_the_tab_has_not_seen(first, two_drafts, query, left):
    assert first.call("delete", "bridge", f"draft?{query}").status_code == 204
    assert tabs_with_drafts() == left


def test_a_draft_that_arrives_late_does_not_replace_its_successor(first, two_drafts):
    first.save_draft("bridge", edits_to(c2={"points": 1}), tab="right", written_at=EARLIER)
    assert first.look("bridge")["draft"]["edits"] == edits_to(c2={"points": 7})


def test_a_decision_waits_until_its_tab_has_seen_every_draft(first, two_drafts):
    assert "another tab" in first.decide("bridge", tab="right", expect=409)["detail"]
    assert (status_of(), tabs_with_drafts()) == ("candidate", ["left", "right"])
    first.decide("bridge", tab="right", seen=[EARLIER])
    assert (status_of(), tabs_with_drafts()) == ("included", [])


def test_a_script_that_names_no_tab_touches_no_draft_but_its_own(first, two_drafts):
    first.save_draft("bridge", edits_to(question="From a script"))
    assert tabs_with_drafts() == ["", "left", "right"]
    assert first.decide("bridge")["has_draft"]
    assert (status_of(), tabs_with_drafts()) == ("included", ["left", "right"])


def test_a_scripts_decision_spares_the_edits_of_an_overtaken_review(first, settings):
    settings.ADR_REVIEWS_PER_TASK = 2
    reviewed = edits_to(c1={"points": 9})
    first.decide("bridge", edits=reviewed, tab="left")
    change_elsewhere(c4={"points": -9})
    first.decide("bridge", revision=first.look("bridge")["revision"])
    assert first.look("bridge")["draft"]["edits"] == reviewed
    assert first.undo("bridge")["older_drafts"] == []


def test_a_repeated_decision_spares_what_another_tab_has_typed_since(first):
    first.decide("bridge", tab="right")
    first.save_draft("bridge", edits_to(c1={"points": 9}), tab="left")
    first.decide("bridge", tab="right")
    assert (Review.objects.count(), tabs_with_drafts()) == (1, ["left"])


def test_a_tab_cannot_write_over_the_edits_that_an_undo_gave_back(first):
    unreviewed, reviewed = edits_to(c2={"points": 7}), edits_to(c1={"points": 9})
    first.decide("bridge", edits=reviewed, tab="right")
    first.save_draft("bridge", unreviewed, tab="left", written_at=EARLIER)
    first.undo("bridge")
    first.save_draft("bridge", unreviewed, tab="left", written_at=LATER, seen=[EARLIER])
    assert 9 in [draft.edits["rubric"][0]["points"] for draft in Draft.objects.all()]


def test_a_draft_does_not_hide_the_edits_of_an_overtaken_review(first, settings):
    settings.ADR_REVIEWS_PER_TASK = 2
    reviewed, typed = edits_to(c1={"points": 9}), edits_to(c2={"points": 7})
    first.decide("bridge", edits=reviewed, tab="left")
    change_elsewhere(c4={"points": -9})
    first.save_draft("bridge", typed, tab="right")
    shown = first.look("bridge")
    both = [shown["draft"], *shown["older_drafts"]]
    assert [draft["edits"] for draft in both] == [reviewed, typed]
    first.save_draft("bridge", typed, tab="right", seen=[draft["written_at"] for draft in both])
    assert first.look("bridge")["older_drafts"] == []


def another_tab(screen, address=None, key="bridge"):
    other = Screen(screen.page.context.new_page())
    other.page.goto(address or screen.page.url)
    other.is_on(key)
    return other


@pytest.fixture
def tabs(server, screen_at):
    left = screen_at(server, "bridge")
    return left, another_tab(left)


def reword(screen, number, wording):
    screen.wording(number).fill(wording)
    screen.press("Enter")


def test_deciding_in_one_tab_brings_in_the_edits_of_the_other(tabs):
    left, right = tabs
    reword(left, 1, "Gives 1931")
    left.sees("Draft saved")
    left.page.close()
    reword(right, 2, "Names the firm")
    right.press("i")
    right.sees("The drafts differ in 2 things")
    right.press("2", "1", "Enter")
    expect(right.problem).to_contain_text("also edited this task in another tab")
    expect(right.wording(1)).to_have_value("Gives 1931")
    right.is_on("bridge")
    right.press("i")
    right.sees("Every task is decided")
    assert [wording for wording, _ in rubric_of()[:2]] == ["Gives 1931", "Names the firm"]
    assert not Draft.objects.exists()


def test_where_two_tabs_changed_the_same_thing_the_reviewer_chooses(tabs):
    left, right = tabs
    for screen, wording in ((left, "Gives 1931"), (right, "Gives the year")):
        reword(screen, 1, wording)
        screen.sees("Draft saved")
    right.page.reload()
    right.sees("The drafts differ in 1 thing")
    right.press("2", "Enter")
    expect(right.wording(1)).to_have_value("Gives 1931")
    expect(right.wording(2)).to_have_value(SECOND)
    wait_until(lambda: Draft.objects.count() == 1)


def test_two_tabs_closed_while_the_server_is_away_both_keep_their_edits(tabs):
    left, right = tabs
    context, address = left.page.context, left.page.url
    context.route("**/draft?*", lambda route: route.abort())
    for number, screen in enumerate(tabs, 1):
        reword(screen, number, f"From tab {number}")
        screen.sees("Saved in this browser only")
    left.page.close()
    right.page.close()
    # What a closing tab sends may go past the route.
    Draft.objects.all().delete()
    again = Screen(context.new_page())
    again.page.goto(address)
    again.sees("The drafts differ in 2 things")
    again.press("2", "1", "Enter")
    expect(again.wording(1)).to_have_value("From tab 1")
    expect(again.wording(2)).to_have_value("From tab 2")


def test_a_tab_that_only_looked_does_not_bring_back_what_was_half_typed(server, screen_at):
    left = screen_at(server, "bridge")
    left.press("a")
    left.type("Names the arch")
    wait_until(lambda: "Names the arch" in str(list(Draft.objects.values("edits"))))
    right = another_tab(left)
    left.type("itect")
    wait_until(lambda: "Names the architect" in str(list(Draft.objects.values("edits"))))
    right.press("i")
    expect(right.problem).to_contain_text("another tab")
    right.is_on("bridge")
    right.press("i")
    right.sees("Every task is decided")
    assert [text for text, _ in rubric_of() if "arch" in text] == ["Names the architect"]


def test_the_next_task_does_not_come_with_a_draft_discarded_meanwhile(server, screen_at, first):
    make_task("tower")
    first.save_draft("tower", edits_to("tower", c2={"criterion": "A bad idea"}), tab="old")
    screen = screen_at(server, "bridge", "/review/?at=bridge")
    screen.page.wait_for_load_state("networkidle")
    first.call("delete", "tower", "draft?tab=old")
    screen.press("i")
    screen.is_on("tower")
    expect(screen.wording(2)).to_have_value(SECOND)


def test_a_review_and_a_later_draft_both_outlast_a_new_version(start_server, screen_at):
    server = start_server(ADR_REVIEWS_PER_TASK=2, ADR_REVIEW_LEASE_SECONDS=30)
    left = screen_at(server, "bridge")
    right = another_tab(left)
    reword(left, 1, "From the review")
    left.press("i")
    left.sees("It waits for a second opinion")
    reword(right, 2, "From the draft")
    right.press("i")
    expect(right.problem).to_contain_text("already reviewed")
    change_elsewhere(c4={"points": -9})
    right.page.get_by_role("button", name="Show me").click()
    right.sees("You were working on")
    right.press("Enter")
    right.sees("The drafts differ in 2 things")
    right.press("2", "1", "Enter")
    expect(right.wording(1)).to_have_value("From the review")
    expect(right.wording(2)).to_have_value("From the draft")
