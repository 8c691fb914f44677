import pytest

from tasks_app.models import Flag
from tasks_app.redaction import redact_task
from tests.support.fake_openai import error_reply, judge_prompt
from tests.support.reviews import edits_to
from tests.support.tasks import RUBRIC, make_task

pytestmark = pytest.mark.django_db

ANSWER = f"{RUBRIC[0]['criterion']}. {RUBRIC[3]['criterion']}. It crosses the Oder."
PERSONAL = "When did it open? Write to kim.test@mailbox.org"


def try_out(reviewer, answer=ANSWER, **fields):
    return reviewer.call("post", "bridge", "trial", {"answer": answer, **fields}).json()


def test_the_rubric_is_judged_as_it_stands_on_screen(first, fake_openai):
    task = make_task()
    assert try_out(first)["reward"] == (5 - 4) / 10
    edits = edits_to(question="Which river?", c2={"criterion": "crosses the Oder", "points": 1})
    trial = try_out(first, edits=edits)
    assert trial["reward"] == (5 + 1 - 4) / 8
    assert sum(verdict["met"] for verdict in trial["verdicts"]) == 3
    assert judge_prompt(fake_openai.requests[-1])["question"] == "Which river?"
    assert task.versions.count() == 1


def test_trying_other_points_asks_the_judge_nothing_new(first, fake_openai):
    make_task()
    known = try_out(first)["verdicts"]
    assert try_out(first, edits=edits_to(c4={"points": -1}), known=known)["reward"] == 0.4
    assert len(fake_openai.requests) == len(RUBRIC)


def test_a_judge_failure_is_not_graded_rather_than_zero(first, fake_openai):
    make_task()
    fake_openai.queued.append(error_reply(400))
    trial = try_out(first)
    assert (trial["reward"], trial["tally"], len(trial["verdicts"])) == (None, None, 3)
    assert trial["error"]


def test_an_open_personal_data_flag_keeps_the_task_from_the_judge(first, fake_openai):
    make_task(question=PERSONAL)
    assert "personal data" in try_out(first)["detail"]
    assert not fake_openai.requests
    first.client.post(f"/api/v1/flags/{Flag.objects.get().pk}/dismissal")
    assert try_out(first)["reward"] == 0.1


def test_words_redacted_since_the_page_opened_do_not_reach_the_judge(first, fake_openai):
    task = make_task(question=PERSONAL)
    edits = edits_to()
    redact_task(task, by=None)
    try_out(first, edits=edits)
    assert "[redacted]" in judge_prompt(fake_openai.requests[0])["question"]


def test_the_offline_judge_is_named_and_may_see_flagged_tasks(first, settings):
    settings.ADR_JUDGE_MODEL = "offline"
    make_task(question=PERSONAL)
    trial = try_out(first, "The bridge opened in 1931.")
    assert (trial["judge"], trial["reward"]) == ("offline", 0.5)


def test_a_missing_key_or_rubric_is_named(first):
    make_task()
    assert "OPENAI_API_KEY" in try_out(first)["detail"]
    assert "no rubric" in try_out(first, edits=edits_to(rubric=[]))["detail"]


@pytest.mark.parametrize("opening", ["<think>", ""])
def test_inline_reasoning_is_not_judged(first, fake_openai, opening):
    make_task()
    assert try_out(first, f"{opening}{ANSWER}</think>I do not know.")["reward"] == 0
    assert {judge_prompt(one)["answer"] for one in fake_openai.requests} == {"I do not know."}


def test_an_answer_that_is_too_long_or_only_reasoning_reaches_no_judge(
    first, fake_openai, settings
):
    make_task()
    settings.ADR_MAX_ANSWER_LENGTH = 100
    assert "the limit is 100" in try_out(first, "x" * 101)["detail"]
    assert "no answer" in try_out(first, f"<think>{ANSWER}")["detail"]
    assert not fake_openai.requests
    assert try_out(first, 1912)["reward"] == 0


def test_edits_past_a_tasks_limits_are_neither_judged_nor_reviewed(first, fake_openai, settings):
    settings.ADR_REVIEWS_PER_TASK = 2
    make_task()
    rubric = [{"criterion": f"Fact {number}", "points": 1} for number in range(5001)]
    for edits in (edits_to(rubric=rubric), edits_to(question="?" * 200_001)):
        assert "limit" in try_out(first, edits=edits)["detail"]
        assert "limit" in first.decide("bridge", edits=edits, expect=400)["detail"]
    assert not fake_openai.requests
