"""One-time sign-in links, which stand in for a default password."""

import secrets
from datetime import timedelta

from django.conf import settings
from django.http import HttpRequest
from django.urls import reverse
from django.utils import timezone
from rest_framework.request import Request

from adr_site.accounts.models import SignInLink, User
from adr_site.cli import DEFAULT_HOST, DEFAULT_PORT
from adr_site.errors import GoneError
from adr_site.text import digest

_LIFETIME = timedelta(days=3)
_GONE = (
    "This sign-in link has been used or has expired. Sign in with your password, "
    "or get a new link from an admin or with `adr sign_in_link NAME`."
)


def site_url(host: str = DEFAULT_HOST, port: int = DEFAULT_PORT) -> str:
    """The address to print for people."""
    host = DEFAULT_HOST if host in ("0.0.0.0", "::", "") else host
    return settings.ADR_PUBLIC_URL or f"http://{f'[{host}]' if ':' in host else host}:{port}"


def site_url_of(request: HttpRequest | Request) -> str:
    """The address to put in a link that a page or the API hands out."""
    return settings.ADR_PUBLIC_URL or request.build_absolute_uri("/").rstrip("/")


def create_sign_in_link(user: User, base_url: str) -> str:
    """Opening it signs the user in. Any earlier link of theirs stops working."""
    # `adr serve` calls this, and loading every app's pages would double the time of a restart.
    urls = "adr_site.accounts.urls"
    return base_url + reverse("sign-in-link", urls, args=[_new_secret(user, None)])


def create_password_link(user: User, base_url: str, *, by: User) -> str:
    """A link that is safe to send by chat: only choosing a password uses it up."""
    return base_url + reverse("password-link", args=[_new_secret(user, by)])


def get_link(secret: str) -> SignInLink:
    links = SignInLink.objects.filter(
        digest=digest(secret), expires_at__gt=timezone.now(), user__is_active=True
    )
    link = links.select_related("user").first()
    if link is None:
        raise GoneError(_GONE)
    return link


def use_sign_in_link(secret: str) -> User:
    link = get_link(secret)
    # Of two requests that both found the link, only one deletes it.
    if not link.delete()[0]:
        raise GoneError(_GONE)
    return link.user


def _new_secret(user: User, by: User | None) -> str:
    user.require_active()
    secret = secrets.token_urlsafe(32)
    SignInLink.objects.filter(user=user).delete()
    SignInLink.objects.create(
        user=user, digest=digest(secret), expires_at=timezone.now() + _LIFETIME, created_by=by
    )
    return secret
