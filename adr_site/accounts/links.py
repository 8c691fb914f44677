"""One-time sign-in links, which stand in for a default password."""

import secrets
from datetime import timedelta

from django.conf import settings
from django.urls import reverse
from django.utils import timezone

from adr_site.accounts.models import SignInLink, User
from adr_site.cli import DEFAULT_HOST, DEFAULT_PORT
from adr_site.errors import GoneError
from adr_site.text import digest

_LIFETIME = timedelta(days=3)


def site_url(host: str = DEFAULT_HOST, port: int = DEFAULT_PORT) -> str:
    """The address to print for people."""
    host = DEFAULT_HOST if host in ("0.0.0.0", "::", "") else host
    return settings.ADR_PUBLIC_URL or f"http://{f'[{host}]' if ':' in host else host}:{port}"


def create_sign_in_link(user: User, base_url: str) -> str:
    """Any earlier link of this user stops working."""
    secret = secrets.token_urlsafe(32)
    SignInLink.objects.filter(user=user).delete()
    SignInLink.objects.create(
        user=user, digest=digest(secret), expires_at=timezone.now() + _LIFETIME
    )
    return base_url + reverse("sign-in-link", args=[secret])


def use_sign_in_link(secret: str) -> User:
    links = SignInLink.objects.filter(
        digest=digest(secret), expires_at__gt=timezone.now(), user__is_active=True
    )
    link = links.select_related("user").first()
    # Of two requests that both found the link, only one deletes it.
    if link is None or not link.delete()[0]:
        raise GoneError(
            "This sign-in link has been used or has expired. "
            "Sign in with your password, or get a new link with `adr sign_in_link NAME`."
        )
    return link.user
