"""A task that is too large is refused on every way in."""

import pytest
from django.core.management import CommandError

from adr_site.errors import InputError
from tasks_app import content as limits
from tasks_app.content import Criterion
from tasks_app.models import Task
from tests.support.chatgpt import search_chat, zipped
from tests.support.tasks import command, make_task, task_record, write_jsonl
from tests.tasks_app.helpers import edit

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"question": "why " * 60_000}, "the question has 2[34].,... characters"),
        ({"reference_answer": "x" * 400_001}, "the reference answer has 400,001"),
        ({"rubric": [f"Says {n}" for n in range(100_000)]}, "the rubric has more criteria than"),
        ({"rubric": ["x" * 20_001]}, "a criterion has 20,001 characters"),
        ({"sources": [f"https://a.org/{n}" for n in range(5_001)]}, "the task has 5,001 sources"),
    ],
)
def test_a_file_is_refused_whole(tmp_path, fields, message):
    path = write_jsonl(tmp_path / "t.jsonl", [task_record("fine"), task_record(**fields)])
    with pytest.raises(CommandError, match=f"line 2: {message}.*limit"):
        command("import_tasks", path)
    assert not Task.objects.exists()


def test_a_stored_task_past_a_limit_may_be_edited_but_not_grow(monkeypatch):
    task = make_task()
    monkeypatch.setattr(limits, "MAX_CRITERIA", 2)
    assert edit(task, question="Who built it?").number == 2
    with pytest.raises(InputError, match="the rubric has 5 criteria, and the limit is 2"):
        edit(task, rubric=(*task.latest.rubric, Criterion("Rhymes", 1)))


def test_one_huge_chat_does_not_stop_an_export(tmp_path):
    chats = [search_chat(), search_chat(2, question="why " * 60_000)]
    (tmp_path / "export.zip").write_bytes(zipped({"conversations.json": chats}))
    output = command("prepare_candidates", "--source", tmp_path / "export.zip")
    assert "over the size limit" in output
    assert Task.objects.count() == 1
