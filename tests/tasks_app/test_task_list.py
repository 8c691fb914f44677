import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tasks_app import changes
from tasks_app.models import StatusChange
from tasks_app.redaction import redact_task
from tasks_app.releases import cut_release
from tests.support.tasks import make_task
from tests.tasks_app.helpers import edit, private_tasks, statuses

pytestmark = pytest.mark.django_db


@pytest.fixture
def found(api_as, pages_as):
    """The ids that match, on which the page and the API must agree."""
    api, pages = api_as("reviewer"), pages_as("reviewer")

    def search(**filters):
        ids = [task["id"] for task in api.get("/api/v1/tasks", filters).json()["results"]]
        assert [task.key for task in pages.get("/tasks/", filters).context["tasks"]] == ids
        return ids

    return search


@pytest.fixture
def act(api_as):
    return lambda role="reviewer", **body: api_as(role).post("/api/v1/bulk-actions", body)


@pytest.mark.parametrize(
    ("query", "ids"),
    [
        ("ecole", ["fr/1"]),
        ("ПРИВ мир", ["ru"]),
        ("拉面", ["zh"]),
        ("fr/1", ["fr/1"]),
        ("ostrava école", ["fr/1"]),
        ("école мир", []),
        ("\" OR * \\ ' & !:", []),
        ("%", []),
        ("x" * 5000, []),
    ],
    ids=lambda value: str(value)[:12],
)
def test_search_finds_the_starts_of_words_in_any_script(found, query, ids):
    for key, question in {"fr/1": "Quelle École?", "ru": "Привет, мир", "zh": "好拉面店"}.items():
        make_task(key, question=question)
    assert found(q=query) == ids


def test_search_follows_edits_redaction_and_sharing(found):
    task = make_task(question="Owls?")
    edit(task, question="Where does Xavo live?")
    batch, _ = private_tasks(mine="Owls?")
    assert (found(q="owls"), found(q="xavo"), found()) == ([], ["bridge"], ["bridge"])
    redact_task(task, by=None, extra=["Xavo"])
    changes.share_import(batch)
    assert (found(q="owls"), found(q="xavo")) == (["mine"], [])


def test_filters_and_orders(found):
    proposed = make_task("proposed", included=True)
    release = cut_release()
    make_task("bare", rubric=[], question="Who won today?")
    edit(proposed, task_type="research")
    assert found(status="included") == found(status="proposed") == ["proposed"]
    assert found(task_type="research") == found(release=release.name) == ["proposed"]
    assert (
        found(status="no_rubric") == found(flag="time_sensitive") == found(flag="any") == ["bare"]
    )
    assert found(flag="personal_data") == found(batch=proposed.batch_id + 1) == []
    assert found(order="newest") == found(order="changed")[::-1] == ["bare", "proposed"]


@pytest.mark.parametrize("query", ["status=done", "batch=x", "batch=1e30", "q=%00"])
def test_a_filter_that_is_not_understood_is_refused(pages_as, api_as, query):
    assert pages_as("reviewer").get(f"/tasks/?{query}").status_code == 400
    assert api_as("reviewer").get(f"/api/v1/tasks?{query}").status_code == 400


@pytest.mark.parametrize("url", ["/tasks/?q=today&flag=any", "/api/v1/tasks"])
def test_queries_do_not_grow_with_the_list(pages_as, url):
    client, counts = pages_as("reviewer"), []
    for keys in (["first"], range(55)):
        for key in keys:
            make_task(str(key), question="Who won today?", included=True)
        with CaptureQueriesContext(connection) as queries:
            assert b"first" in client.get(url).content
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_the_filtered_list_can_be_downloaded(api_as):
    make_task("in", included=True)
    make_task("out")
    response = api_as("reviewer").get("/api/v1/tasks.jsonl?status=included")
    assert response.content.count(b"\n") == 1
    assert response.content.startswith(b'{"id": "in"')


def test_a_bulk_action_says_what_it_left_alone(act):
    make_task("ok")
    make_task("bare", rubric=[])
    edit(make_task("edited"), task_type="research")
    edit(make_task("proposed", included=True), task_type="research")
    result = act(action="include", tasks=[{"id": key, "version": 1} for key in statuses()]).json()
    assert result["changed"] == 1
    assert result["skipped"] == {
        "with no rubric": 1,
        "edited in the meantime": 1,
        "with a proposed change, which needs a review": 1,
    }
    assert StatusChange.objects.get(task__key="ok").created_by.username == "test-reviewer"
    assert changes.get_task("proposed").has_proposal


def test_a_bulk_action_does_not_undo_a_decision_made_since_the_list_was_shown(act, pages_as):
    task, pages = make_task(), pages_as("reviewer")
    [box] = re.findall(r'name="task" value="([^"]+)"', pages.get("/tasks/").text)
    changes.exclude(task, task.latest, by=None)
    shown = pages.post("/tasks/", {"action": "include", "task": box}, follow=True)
    assert "1 decided in the meantime" in shown.text
    result = act(action="include", tasks=[{"id": "bridge", "status": "candidate"}]).json()
    assert (result["changed"], statuses()) == (0, {"bridge": "excluded"})


def test_acting_on_all_matches_needs_the_count_that_was_seen(act):
    make_task("a")
    make_task("b", task_type="research")
    body = {"action": "exclude", "reason": "Too easy", "filters": {"task_type": "search"}}
    assert act(**body, expected=2).status_code == 409
    assert act(**body | {"filters": {"typo": "search"}}, expected=2).status_code == 400
    assert act(**body, expected=1).json()["changed"] == 1
    assert statuses() == {"a": "excluded", "b": "candidate"}
    assert changes.get_task("a").exclusion_reason == "Too easy"


def test_an_unknown_or_private_task_stops_a_bulk_action(act):
    make_task("a")
    private_tasks(mine="Owls?")
    assert act(action="exclude", tasks=[{"id": "a"}, {"id": "mine"}]).status_code == 404
    assert set(statuses().values()) == {"candidate"}


def test_one_reviewer_cannot_get_round_second_opinions(act, settings):
    settings.ADR_REVIEWS_PER_TASK = 2
    make_task("a")
    assert act(action="include", tasks=[{"id": "a"}]).status_code == 403
    assert act("admin", action="include", tasks=[{"id": "a"}]).json()["changed"] == 1
