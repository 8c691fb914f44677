import pytest

from tasks_app import changes
from tasks_app.content import Criterion
from tasks_app.flags import flagging as duplicates
from tasks_app.flags.flagging import dismiss_flag
from tasks_app.models import Flag, Task
from tests.support.accounts import account
from tests.support.tasks import make_task
from tests.tasks_app.helpers import edit, private_tasks

pytestmark = pytest.mark.django_db

PERSONAL = "Is t.person@example.org in a breach?"
QUESTION = "Which firms built the Kessel bridge, and how long is its main span?"


def twins():
    flags = Flag.objects.filter(kind="near_duplicate").select_related("version__task")
    return {
        flag.version.task.key: flag.twin.key
        for flag in flags
        if flag.version_id == flag.version.task.current_id
    }


def test_personal_data_keeps_a_task_from_models_until_it_is_dismissed():
    task, clean = make_task("a", question=PERSONAL), make_task("b", question="Who won today?")
    assert list(Task.objects.may_go_to_model()) == [clean]
    assert not task.latest.may_go_to_model()
    dismiss_flag(task.latest.flags.get(), by=None)
    assert Task.objects.may_go_to_model().count() == 2
    assert task.latest.may_go_to_model()


def test_a_dismissal_lasts_while_the_same_text_is_marked():
    task = make_task(question=PERSONAL)
    dismiss_flag(task.latest.flags.get(), by=account("reviewer"))
    quoted = edit(task, rubric=(Criterion("Names t.person@example.org", 1),))
    assert quoted.flags.get().dismissed_by == account("reviewer")
    assert not edit(task, reference_answer="Ask other.person@example.org").may_go_to_model()


def test_dismissing_on_a_proposal_clears_the_accepted_version_too():
    task = make_task(question=PERSONAL, included=True)
    dismiss_flag(edit(task, task_type="research").flags.get(), by=None)
    assert task.accepted.may_go_to_model()


def test_a_dismissal_does_not_spread_to_another_task():
    dismiss_flag(make_task("a", question=PERSONAL).latest.flags.get(), by=None)
    assert not edit(make_task("b"), reference_answer=PERSONAL).may_go_to_model()


@pytest.mark.parametrize(
    ("first", "second", "alike"),
    [
        (QUESTION, f"Hi, please tell me: {QUESTION.upper()}", True),
        (QUESTION, QUESTION.replace("bridge", "bridges"), True),
        ("东京最好的拉面店在哪里？", "东京最好的拉面店在哪里呢", True),
        ("???", "???", True),
        ("???", "!!!", False),
        (f"{QUESTION} In 1931.", f"{QUESTION} In 1932.", False),
        ("What is the capital of Austria?", "What is the capital of Australia?", False),
    ],
)
def test_the_later_of_two_near_duplicates_is_flagged(first, second, alike):
    make_task("a", question=first)
    make_task("b", question=second)
    assert twins() == ({"b": "a"} if alike else {})


def test_near_duplicates_follow_edits():
    first, second = make_task("a", question=QUESTION), make_task("b", question=QUESTION)
    edit(second, task_type="research")
    edit(first, question=f"Please: {QUESTION}")
    assert twins() == {"b": "a"}
    edit(first, question="Who painted the harbour?")
    assert twins() == {}
    edit(second, question="Who painted the harbour")
    assert twins() == {"b": "a"}


def test_a_private_question_shows_in_nobody_elses_flags_until_it_is_shared():
    batch, tasks = private_tasks(mine=QUESTION, again=QUESTION)
    private_tasks(theirs=QUESTION)
    make_task("shared", question=QUESTION)
    assert twins() == {"again": "mine"}
    tasks[0].delete()
    changes.share_import(batch)
    assert twins() == {"again": "shared"}


def test_questions_from_one_template_take_a_bounded_number_of_comparisons(monkeypatch):
    calls, likeness = [], duplicates.likeness
    monkeypatch.setattr(duplicates, "likeness", lambda *pair: calls.append(1) or likeness(*pair))
    questions = {f"t{number}": f"{QUESTION} Lot {number}." for number in range(600)}
    private_tasks(**questions, copy=questions["t599"])
    assert twins() == {"copy": "t599"}
    assert len(calls) < 600 * 42


def test_a_flag_is_dismissed_and_reopened_over_rest(api_as):
    task = make_task(question=PERSONAL)
    url = f"/api/v1/flags/{task.latest.flags.get().pk}/dismissal"
    assert api_as("agent").post(url).status_code == 403
    assert api_as("reviewer").post(url).json()["dismissed_by"] == "test-reviewer"
    assert task.latest.may_go_to_model()
    assert api_as("reviewer").delete(url).json()["dismissed_at"] is None
    assert not task.latest.may_go_to_model()


def test_only_its_uploader_reaches_a_private_task(api_as):
    _, [task] = private_tasks(mine=PERSONAL)
    url = f"/api/v1/flags/{task.latest.flags.get().pk}/dismissal"
    assert api_as("admin").post(url).status_code == 404
    assert api_as("admin").post("/api/v1/redactions", {"task": "mine"}).status_code == 404
    assert api_as("reviewer").post("/api/v1/redactions", {"task": "mine"}).status_code == 200
