"""What django-axes asks of us. The settings hold its limits."""

import ipaddress
from collections.abc import Mapping
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from adr_site.accounts.models import name_key
from adr_site.text import count_of
from adr_site.web.error_pages import error_page


def client_address(request: HttpRequest) -> str:
    """Uvicorn has already put here what a proxy in FORWARDED_ALLOW_IPS says, and no other's."""
    try:
        address = ipaddress.ip_address(request.META.get("REMOTE_ADDR", ""))
    except ValueError:
        return "0.0.0.0"  # Some proxies write "unknown".
    if isinstance(address, ipaddress.IPv6Address):
        # One subscriber has a whole /64 to send from.
        address = address.ipv4_mapped or ipaddress.IPv6Address(int(address) >> 64 << 64)
    return str(address)


def name_tried(request: HttpRequest, credentials: Mapping[str, Any] | None) -> str:
    """Every spelling of a name shares one count of wrong passwords."""
    return name_key((credentials or request.POST).get("username") or "")


def too_many_attempts(request: HttpRequest, response: Any, credentials: Any) -> HttpResponse:
    minutes = settings.ADR_SIGN_IN_PAUSE_MINUTES
    page = error_page(
        request,
        429,
        f"Too many wrong passwords for this name. Try again in {count_of(minutes, 'minute')}, "
        "or get a link from an admin or with `adr sign_in_link NAME`.",
    )
    page["Retry-After"] = minutes * 60
    return page
