from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from adr_site.accounts.access import requires, user_of
from adr_site.accounts.roles import Area
from adr_site.errors import InputError
from adr_site.jobs.queue import jobs_for
from runs.imports.jobs import IMPORT_RUN, start_import
from runs.imports.readers.files import EXTENSIONS
from runs.models import MAX_NAME_LENGTH

_JOBS_SHOWN = 10


class ImportForm(forms.Form):
    file = forms.FileField(
        label="File of transcripts",
        widget=forms.FileInput({"accept": ",".join(EXTENSIONS)}),
        help_text="The server deletes it as soon as it has read it.",
    )
    name = forms.CharField(
        label="Run name",
        required=False,
        max_length=MAX_NAME_LENGTH,
        widget=forms.TextInput({"dir": "auto"}),
        help_text="The file’s name by default. An earlier import’s name adds only what is new.",
    )
    score = forms.CharField(
        label="Inspect score",
        required=False,
        help_text="The scorer whose value is the reward. The log’s headline score by default.",
    )
    only_run = forms.CharField(
        label="Only this run", required=False, help_text="For an export that holds several runs."
    )
    skip_bad_rows = forms.BooleanField(required=False)


@require_http_methods(["GET", "HEAD", "POST"])
@requires(Area.RUNS)
def import_page(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    form = ImportForm(request.POST, request.FILES) if request.method == "POST" else ImportForm()
    if form.is_valid():
        try:
            return redirect(start_import(user, **form.cleaned_data))
        except InputError as error:
            form.add_error(None, str(error))
    context = {"form": form, "jobs": jobs_for(user).filter(kind=IMPORT_RUN.name)[:_JOBS_SHOWN]}
    return render(request, "run_imports/import.html", context, status=400 if form.errors else 200)
