from typing import Any

from django import forms
from django.http import QueryDict

from adr_site.db.policy import MOST_REVIEWS
from review.queue import ANY_FLAG, RUBRIC_CHOICES
from tasks_app.content import ALL_TYPES
from tasks_app.models import FlagKind, Import

_PICK = "pick:"


class FiltersForm(forms.Form):
    type = forms.ChoiceField(
        choices=[("", "All types"), *((name, name) for name in ALL_TYPES)], required=False
    )
    flag = forms.ChoiceField(
        choices=[("", "Flagged or not"), (ANY_FLAG, "any flag"), *FlagKind.choices], required=False
    )
    rubric = forms.ChoiceField(choices=[("", "Rubric or not"), *RUBRIC_CHOICES], required=False)
    batch = forms.ModelChoiceField(
        Import.objects.filter(is_private=False).order_by("-pk"),
        label="Import",
        empty_label="All imports",
        required=False,
    )

    def query(self) -> dict[str, Any]:
        return {name: self.data[name] for name in self.fields if self.cleaned_data[name]}


class PolicyForm(forms.Form):
    reviews_per_task = forms.IntegerField(min_value=1, max_value=MOST_REVIEWS)


def picks_in(form: QueryDict) -> dict[str, int]:
    """The options chosen in templates/review/parts/choice.html."""
    chosen = {
        name.removeprefix(_PICK): form.get(name, "") for name in form if name.startswith(_PICK)
    }
    return {
        part: int(index) for part, index in chosen.items() if index.isdecimal() and len(index) < 4
    }
