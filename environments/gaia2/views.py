from django.contrib import messages
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from adr_site.accounts.access import requires, user_of
from adr_site.accounts.roles import Area
from adr_site.errors import ConflictError, InputError
from are_gaia2.install import is_installed
from environments.base import TRAIN
from environments.gaia2 import splits
from environments.gaia2.forms import SplitForm
from environments.gaia2.models import Split
from tasks_app.content import SCENARIO
from tasks_app.models import Task
from tasks_app.releases.cutting import served_release


@requires(Area.RUNS)
def split_list(request: HttpRequest) -> HttpResponse:
    statuses = Task.objects.filter(task_type=SCENARIO).values_list("status").annotate(Count("pk"))
    release, counts = served_release(), dict(statuses)
    context = {
        "is_installed": is_installed(),
        "imported": sum(counts.values()),
        "counts": counts,
        "release": release,
        "released": release.size - release.questions if release else 0,
        "splits": [splits.served(split) for split in splits.all_splits()],
        "is_admin": user_of(request).can_use(Area.ADMIN),
    }
    return render(request, "gaia2/splits.html", context)


@requires(Area.ADMIN)
def new_split(request: HttpRequest) -> HttpResponse:
    return _form_page(request, Split())


@requires(Area.ADMIN)
def edit_split(request: HttpRequest, name: str) -> HttpResponse:
    if "delete" not in request.POST:
        return _form_page(request, splits.get_split(name))
    messages.success(request, splits.delete_split(name))
    return redirect("gaia2-splits")


def _form_page(request: HttpRequest, split: Split) -> HttpResponse:
    form = SplitForm(request.POST if request.method == "POST" else None, split)
    context = {"form": form, "split": split, "is_default": split.name == TRAIN}
    if not form.is_bound:
        return render(request, "gaia2/split.html", context)
    try:
        arguments, given, user = form.arguments(), form.cleaned_data, user_of(request)
        saved = splits.save_split(
            given["name"],
            arguments,
            type_=given["type"],
            by=user,
            is_new=not split.name,
        )
    except (ConflictError, InputError) as error:
        return render(request, "gaia2/split.html", context | {"error": error}, status=error.status)
    messages.success(request, f"Saved the split {saved}. Episodes under way keep their settings.")
    return redirect("gaia2-splits")
