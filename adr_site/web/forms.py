"""Forms for pages. A field that a REST route also takes has the rules of its serializer."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest
from rest_framework import serializers

from adr_site.errors import ConflictError, InputError

_FORM_FIELDS: dict[type, type[forms.Field]] = {
    serializers.BooleanField: forms.BooleanField,
    serializers.CharField: forms.CharField,
    serializers.ChoiceField: forms.ChoiceField,
    serializers.DateField: forms.DateField,
    serializers.FileField: forms.FileField,
    serializers.FloatField: forms.FloatField,
    serializers.IntegerField: forms.IntegerField,
}


def form_field(
    serializer: type[serializers.Serializer[Any]], name: str, blank: str = "", **look: Any
) -> forms.Field:
    """The serializer's field, for a form. `blank` labels the empty choice of a menu."""
    field = serializer._declared_fields[name]
    rules: dict[str, Any] = {"required": field.required}
    for rule in ("max_length", "min_value", "max_value"):
        if (limit := getattr(field, rule, None)) is not None:
            rules[rule] = limit
    if isinstance(field, serializers.ChoiceField):
        rules["choices"] = ({"": blank} if blank else {}) | field.choices
    kind = next(kind for rest, kind in _FORM_FIELDS.items() if isinstance(field, rest))
    return kind(**rules | look)


def cleaned(form: forms.Form) -> dict[str, Any]:
    """The form's values. Raises an InputError that names each field at fault."""
    if not form.is_valid():
        faults = (f"{form[name].label}: {errors[0]}" for name, errors in form.errors.items())
        raise InputError(" ".join(faults))
    return form.cleaned_data


@contextmanager
def errors_as_messages(request: HttpRequest) -> Iterator[None]:
    try:
        yield
    except (ConflictError, InputError) as error:
        messages.error(request, str(error))
