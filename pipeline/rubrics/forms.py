from typing import Any

from django import forms
from django.conf import settings

from pipeline.rubrics.steps import MOST_TASKS, RUBRIC_TYPES

_PRICE_HELP = "Dollars for a million tokens in/out, as 1/5."


def _price_field(label: str) -> forms.CharField:
    widget = forms.TextInput({"placeholder": "list price"})
    return forms.CharField(label=label, required=False, widget=widget, help_text=_PRICE_HELP)


class StepForm(forms.Form):
    task_type = forms.ChoiceField(
        choices=[("", "all"), *((name, name) for name in RUBRIC_TYPES)], required=False
    )
    limit = forms.IntegerField(
        min_value=1,
        max_value=MOST_TASKS,
        required=False,
        widget=forms.NumberInput({"placeholder": "none"}),
    )
    model = forms.CharField(required=False)
    price = _price_field("Its price")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        defaults = {"model": settings.ADR_RUBRIC_MODEL, "judge": settings.ADR_JUDGE_MODEL}
        for name in defaults.keys() & self.fields.keys():
            self.fields[name].widget.attrs["placeholder"] = defaults[name]


class GenerationForm(StepForm):
    replace = forms.BooleanField(
        label="Also redo emptied rubrics, and another model’s untouched ones",
        required=False,
    )


class CheckingForm(StepForm):
    model = forms.CharField(label="Closed-book model", required=False)
    judge = forms.CharField(required=False)
    judge_price = _price_field("The judge’s price")
