"""Forms that act and then lead back to their page."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.contrib import messages
from django.forms import Form
from django.http import HttpRequest

from adr_site.errors import ConflictError, InputError


def cleaned(form: Form) -> dict[str, Any]:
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
