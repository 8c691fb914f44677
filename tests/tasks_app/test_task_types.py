from tasks_app import task_types
from tasks_app.models import Release
from tasks_app.task_types import DEFAULT_ENVIRONMENT, TaskType


def test_a_further_environment_takes_no_other_environments_tasks(monkeypatch):
    monkeypatch.setattr(task_types, "ALL_TYPES", list(task_types.ALL_TYPES))
    monkeypatch.setattr(task_types, "_TYPES", dict(task_types._TYPES))
    task_types.register(TaskType("riddle", environment="riddles"))
    release = Release(size=10, summary={"search": 1, "research": 2, "gaia2": 3, "riddle": 4})
    names = (DEFAULT_ENVIRONMENT, "gaia2", "riddles")
    assert tuple(task_types.types_by_environment()) == names
    assert [release.positions_of(name) for name in names] == [range(3), range(3, 6), range(6, 10)]
