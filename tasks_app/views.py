from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from adr_site.accounts.access import requires
from adr_site.accounts.roles import Area
from adr_site.paging import page_of
from tasks_app.changes import get_task
from tasks_app.models import Task


@requires(Area.TASKS)
def task_list(request: HttpRequest) -> HttpResponse:
    tasks = Task.objects.shared().select_related("current").defer("current__reference_answer")
    return render(request, "tasks/list.html", {"page": page_of(tasks.order_by("pk"), request)})


@requires(Area.TASKS)
def task_detail(request: HttpRequest, key: str) -> HttpResponse:
    return render(request, "tasks/task.html", {"task": get_task(key)})
