from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from adr_site.accounts.access import requires, user_of
from adr_site.accounts.roles import Area
from adr_site.web.forms import cleaned, errors_as_messages
from tasks_app.changes import get_task
from tasks_app.history import get_version, history_of, restore_version
from tasks_app.models import Flag, ReleaseItem, Task


class RestoreForm(forms.Form):
    restore = forms.IntegerField()
    based_on = forms.IntegerField()


@requires(Area.TASKS)
@require_http_methods(["GET", "HEAD", "POST"])
def task_page(request: HttpRequest, key: str) -> HttpResponse:
    task = get_task(key)
    if request.method == "POST":
        with errors_as_messages(request):
            _restore(request, task)
        return redirect(task)
    number = request.GET.get("version")
    version = get_version(task, number) if number else task.latest
    flags = list(version.flags.select_related("twin", "dismissed_by").order_by("pk"))
    personal = Flag.objects.personal().filter(version__task=task).select_related("version")
    items = ReleaseItem.objects.filter(version__task=task).select_related("release", "version")
    context = {
        "task": task,
        "version": version,
        "flags": flags,
        "marks": [mark["text"] for flag in flags if not flag.dismissed_at for mark in flag.marks],
        "personal_versions": sorted({flag.version.number for flag in personal}),
        "history": history_of(task),
        "served": items.filter(release__serving__isnull=False).first(),
    }
    return render(request, "tasks/task.html", context)


def _restore(request: HttpRequest, task: Task) -> None:
    data = cleaned(RestoreForm(request.POST))
    version = restore_version(task, data["restore"], by=user_of(request), based_on=data["based_on"])
    if version.number == data["based_on"]:
        messages.info(request, f"Version {data['restore']} is the same as the newest.")
    else:
        messages.success(
            request, f"Restored version {data['restore']} as version {version.number}."
        )
