"""Forms that act and then lead back to their page."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest

from adr_site.errors import ConflictError, InputError


def cleaned(form: forms.Form) -> dict[str, Any]:
    for name, errors in form.errors.items():
        raise InputError(f"{name}: {errors[0]}")
    return form.cleaned_data


@contextmanager
def errors_as_messages(request: HttpRequest) -> Iterator[None]:
    try:
        yield
    except (ConflictError, InputError) as error:
        messages.error(request, str(error))
