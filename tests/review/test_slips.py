"""A double click, a repeated key or a refusal decides nothing unseen and loses nothing."""

import re

import pytest
from playwright.sync_api import expect

from review.models import Review
from tests.support.reviews import edits_to, rubric_of, status_of
from tests.support.tasks import make_task

ADJUDICATE = "/review/adjudication/bridge/"


@pytest.fixture
def dispute(first, second, settings, transactional_db):
    """Taking each deletion leaves only the penalty."""
    settings.ADR_REVIEWS_PER_TASK = 2
    make_task()
    first.decide("bridge", edits=edits_to(c1=None, c2=None))
    second.decide("bridge", edits=edits_to(c3=None))


def test_a_refused_settlement_comes_back_with_its_picks(dispute, pages_as):
    pages = pages_as("reviewer")
    shown = pages.get("/api/v1/review/bridge/adjudication").json()
    picks = {f"pick:{one['part']}": pick for one, pick in zip(shown["choices"], "001", strict=True)}
    refusal = pages.post(ADJUDICATE, picks | {"revision": shown["revision"]}).text
    assert "only penalties" in refusal
    assert dict(re.findall(r'name="(pick:[^"]+)" value="(\d)"[^>]* checked', refusal)) == picks


def test_picks_outlast_leaving_and_a_changed_review(dispute, second, server, page_as):
    page = page_as(server, "reviewer", "test-reviewer-3")
    page.goto(server.url + ADJUDICATE)
    for _ in range(3):
        page.keyboard.down("2")
    page.keyboard.up("2")
    expect(page.get_by_text("2 left to choose")).to_be_visible()
    page.get_by_role("link", name="All that are waiting").click()
    page.get_by_role("link", name="Adjudicate the first").click()
    expect(page.get_by_text("2 left to choose")).to_be_visible()
    page.keyboard.press("1")
    page.keyboard.press("1")
    second.undo("bridge")
    second.decide("bridge", edits=edits_to(c3=None, c4={"points": -1}))
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("has changed")
    expect(page.get_by_text("1 left to choose")).to_be_visible()
    page.keyboard.press("2")
    page.get_by_role("button", name="Settle the task").dblclick()
    expect(page.get_by_text("Included “When did")).to_be_visible()
    assert [points for _, points in rubric_of()] == [5, 2, -1]


def test_a_second_click_or_keystroke_does_not_decide_the_next_task(server, screen_at):
    for key in "abcd":
        make_task(key, question=f"Question {key}?")
    screen = screen_at(server, "a")
    include = screen.page.get_by_role("button", name="Include")
    include.click()
    screen.is_on("b")
    for step in (screen.page.mouse.down, screen.page.mouse.up):
        step(click_count=2)
    # The key is struck again in the moment that the next task is ready.
    screen.page.evaluate(
        """document.addEventListener("session:ready", () =>
            document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "i", bubbles: true})),
            {once: true})"""
    )
    screen.press("i")
    screen.is_on("c")
    screen.press("s")
    screen.is_on("d")
    assert sorted(Review.objects.values_list("round__task__key", flat=True)) == ["a", "b"]


def test_a_task_with_a_broken_rubric_is_excluded_once_there_is_a_reason(server, screen_at):
    make_task()
    screen = screen_at(server, "bridge")
    screen.press("d", "j", "d", "j", "d", "j", "p")
    screen.type("-")
    screen.press("Escape", "x")
    screen.type("  ")
    screen.press("Enter")
    expect(screen.page.get_by_role("dialog", name="Exclude this task")).to_be_visible()
    screen.press("8", "Enter")
    screen.sees("Your unfinished edits stay in your drafts.")
    assert (status_of(), len(rubric_of())) == ("excluded", 4)
