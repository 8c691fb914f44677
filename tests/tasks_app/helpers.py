from dataclasses import replace

from tasks_app import changes
from tasks_app.content import Content
from tasks_app.models import Import, Origin, Task
from tests.support.accounts import account


def edit(task, by=None, **fields):
    content = replace(Task.objects.get(pk=task.pk).latest.content, **fields)
    return changes.add_version(task, content, origin=Origin.EDIT, by=by)


def private_tasks(**questions):
    batch = Import.objects.create(name="export", is_private=True, created_by=account("reviewer"))
    contents = [(key, Content("search", question)) for key, question in questions.items()]
    return batch, changes.create_tasks(contents, batch)


def statuses():
    return dict(Task.objects.values_list("key", "status"))
