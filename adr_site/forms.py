from typing import Any

from django.forms import Form

from adr_site.errors import InputError


def cleaned(form: Form) -> dict[str, Any]:
    """The form's values. Raises an InputError that names each field at fault."""
    if not form.is_valid():
        faults = (f"{form[name].label}: {errors[0]}" for name, errors in form.errors.items())
        raise InputError(" ".join(faults))
    return form.cleaned_data
