from datetime import timedelta

import krippendorff
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from review.dashboard.agreement import krippendorff_alpha
from review.models import Review
from tasks_app.changes import create_tasks, exclude
from tasks_app.models import Import
from tests.support.reviews import change_elsewhere, edits_to
from tests.support.tasks import make_task


def published_alpha(units):
    coders = max(map(len, units))
    rows = [[u[i] if i < len(u) else float("nan") for u in units] for i in range(coders)]
    return krippendorff.alpha(reliability_data=rows, level_of_measurement="nominal")


@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=4), max_size=30))
def test_alpha_matches_the_krippendorff_package(units):
    if len({label for unit in units if len(unit) > 1 for label in unit}) < 2:
        assert krippendorff_alpha(units) is None
    else:
        assert krippendorff_alpha(units) == pytest.approx(published_alpha(units))


def figures(reviewer):
    return reviewer.client.get("/api/v1/review/progress").json()


def test_agreement_counts_only_tasks_with_all_their_reviews(first, second, settings, pages_as):
    settings.ADR_REVIEWS_PER_TASK = 2
    units = [[0, 0], [0, 0], [1, 1], [0, 1], [1]]
    for number, unit in enumerate(units):
        make_task(f"t{number}")
        for reviewer, label in zip((first, second), unit, strict=False):
            reviewer.decide(f"t{number}", ["include", "exclude"][label])
    expected = {"alpha": pytest.approx(published_alpha(units)), "tasks": 4, "reviews": 8}
    assert figures(first)["agreement"] == expected | {"unanimous": 3}
    page = pages_as("reviewer").get("/progress/").text
    assert ">0.53<" in page
    assert "8 reviews of 4 tasks" in page


def test_progress_is_counted_by_type_with_proposals_as_waiting(first):
    make_task("a", included=True)
    make_task("b", included=True)
    change_elsewhere("b", question="Newer?")
    for key, reason in (("c", "Too easy"), ("d", "too  easy.")):
        make_task(key, task_type="research")
        first.decide(key, "exclude", reason=reason)
    unexplained = make_task("e", task_type="research")
    exclude(unexplained, unexplained.latest, by=None)
    shown = figures(first)
    assert [list(row.values()) for row in shown["by_type"][:2]] == [
        ["search", 1, 0, 1],
        ["research", 0, 3, 0],
    ]
    assert shown["exclusion_reasons"] == {"Too easy": 2, "No reason given": 1}


def test_progress_adds_up_the_shared_imports_and_leaves_out_private_ones(first):
    make_task()
    content = make_task("copied").latest.content
    for key, is_private in (("shared", False), ("private", True)):
        batch = Import.objects.create(name=key, is_private=is_private)
        create_tasks([(key, content)], batch)
    assert figures(first)["by_type"][0]["waiting"] == 3


@pytest.mark.parametrize(("hour", "minute"), [(0, 0), (23, 59)])
def test_pace_is_the_median_gap_between_a_persons_reviews_without_breaks(
    first, monkeypatch, hour, minute
):
    now = timezone.now().replace(hour=hour, minute=minute)
    monkeypatch.setattr(timezone, "now", lambda: now)  # The day must not turn meanwhile.
    noon = now.replace(hour=12) - timedelta(days=1)
    for number, seconds in enumerate([0, 20, 60, 9000, 9090]):
        first.decide(make_task(f"t{number}").key)
        Review.objects.filter(round__task__key=f"t{number}").update(
            created_at=noon + timedelta(seconds=seconds)
        )
    shown = figures(first)
    assert shown["median_seconds"] == 40
    assert list(shown["reviews_by_day"].values())[-3:] == [0, 5, 0]


def test_an_empty_dashboard_says_what_to_do(pages_as):
    assert "No tasks yet" in pages_as("reviewer").get("/progress/").text


def test_query_counts_do_not_grow_with_the_list(first, second, third, pages_as, settings):
    settings.ADR_REVIEWS_PER_TASK = 2
    pages = pages_as("reviewer", "test-reviewer-3")

    def queries_after_adding(numbers):
        for number in numbers:
            for kind in ("disputed", "half", "drafted", "fresh"):
                make_task(f"{kind}-{number}", question=f"{kind} {number}?")
            first.decide(f"disputed-{number}")
            second.decide(f"disputed-{number}", "exclude")
            first.decide(f"half-{number}")
            third.save_draft(f"drafted-{number}", edits_to(f"drafted-{number}"))
        with CaptureQueriesContext(connection) as captured:
            for address in ("/review/", "/review/adjudication/", "/review/drafts/", "/progress/"):
                assert pages.get(address).status_code == 200
            for route in ("counts", "disputes", "progress"):
                assert pages.get(f"/api/v1/review/{route}").status_code == 200
            key = pages.post("/api/v1/review/next", content_type="application/json").json()["id"]
            body = {"decision": "include"}
            pages.post(f"/api/v1/review/{key}/decision", body, content_type="application/json")
        return len(captured)

    assert queries_after_adding(range(2)) == queries_after_adding(range(2, 12))
