from typing import Any

from django import forms
from django.conf import settings

from adr_site.errors import InputError
from environments.agent.plans import CONCURRENCY, MAX_TURNS, Options, Plan
from environments.gaia2.splits import all_splits
from environments.research.archives import ARCHIVES
from tasks_app.content import ALL_TYPES, SCENARIO
from tasks_app.models import Release


def _text(label: str, placeholder: str, help_text: str = "") -> forms.CharField:
    widget = forms.TextInput({"placeholder": placeholder, "dir": "auto", "spellcheck": "false"})
    return forms.CharField(label=label, required=False, widget=widget, help_text=help_text)


def _number(label: str, default: object, help_text: str = "", least: int = 1) -> forms.IntegerField:
    widget = forms.NumberInput({"placeholder": default, "min": least})
    return forms.IntegerField(label=label, required=False, widget=widget, help_text=help_text)


def initial_for(plan: Plan) -> dict[str, Any]:
    """The form, filled in for another run on the same terms."""
    terms = {name: value for name, value in vars(plan).items() if name in StartForm.base_fields}
    terms["limit"] = len(plan.positions)
    if plan.plays_scenarios:
        del terms["judge"], terms["max_turns"]
    return {name: value for name, value in terms.items() if value not in (None, "")}


class StartForm(forms.Form):
    """It has no field for an endpoint or a key, which only the server's environment may set."""

    model = forms.CharField(
        widget=forms.TextInput({"list": "known-models", "autofocus": True, "spellcheck": "false"})
    )
    name = _text("Run name", "the model and the time")

    release = forms.ChoiceField(required=False)
    task_type = forms.ChoiceField(
        choices=[("", "search or research"), *((name, name) for name in ALL_TYPES)], required=False
    )
    split = forms.ChoiceField(required=False, help_text="It sets the clock, judge and turn limit.")
    limit = _number("Tasks", 1)
    all_tasks = forms.BooleanField(label="Play every task", required=False)
    seed = _number("Sample seed", "none", "With a seed, a random sample.", least=0)
    rollouts = _number("Rollouts", 1, "Episodes for each task.")

    archive = forms.ChoiceField(required=False)
    cutoff = forms.DateField(
        required=False,
        widget=forms.DateInput({"type": "date"}),
        help_text="Else the release’s, or today.",
    )
    judge = _text("Judge", "")
    max_turns = _number("Turn limit", MAX_TURNS)
    concurrency = _number("Episodes at once", CONCURRENCY)
    api = forms.ChoiceField(
        label="API",
        choices=[
            ("", "Responses, else Chat"),
            ("responses", "Responses"),
            ("chat", "Chat Completions"),
        ],
        required=False,
    )
    effort = _text("Reasoning effort", "default")
    price = _text("Price", "list price, or e.g. 1/5", "Dollars for a million tokens, in/out.")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        fields: dict[str, Any] = self.fields
        fields["judge"].widget.attrs["placeholder"] = settings.ADR_JUDGE_MODEL
        archives = sorted(ARCHIVES, key=lambda name: name != settings.ADR_WEB_ARCHIVE)
        fields["archive"].choices = [(name, name) for name in archives]
        fields["split"].choices = [(split.name, split.name) for split in all_splits()]
        releases = Release.objects.order_by("-number").values_list("name", "number", "serving")
        fields["release"].choices = [
            (name, f"{number} · {name}{' · served' if serving else ''}")
            for name, number, serving in sorted(releases, key=lambda row: not row[2])
        ]

    def options(self) -> Options:
        if not self.is_valid():
            faults = (f"{self[name].label}: {errors[0]}" for name, errors in self.errors.items())
            raise InputError(" ".join(faults))
        given = {name: value for name, value in self.cleaned_data.items() if value is not None}
        if given["all_tasks"]:
            given.pop("limit", None)
        # The page hides the other environment's fields, which still hold their values.
        is_scenarios = given["task_type"] == SCENARIO
        for name in ("cutoff", "judge", "max_turns") if is_scenarios else ("split",):
            given.pop(name, None)
        return Options(**given)
