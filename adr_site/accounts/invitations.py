"""Inviting people by link. Looking at a link changes nothing, so a chat's preview cannot use it."""

import secrets
from datetime import timedelta

from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone

from adr_site.accounts.models import Invitation, User
from adr_site.accounts.roles import Role
from adr_site.accounts.users import create_user
from adr_site.db.access import one_at_a_time
from adr_site.errors import GoneError, InputError, NotFoundError
from adr_site.text import digest

# An agent has no use for a password: it gets a token.
INVITED_ROLES = [Role.REVIEWER.value, Role.RESEARCHER.value, Role.ADMIN.value]
_LIFETIME = timedelta(days=7)


def invite(role: str, note: str, *, by: User, base_url: str) -> tuple[Invitation, str]:
    """The invitation and its link, which cannot be read again."""
    secret = secrets.token_urlsafe(32)
    invitation = Invitation.objects.create(
        digest=digest(secret),
        role=role,
        note=note,
        created_by=by,
        expires_at=timezone.now() + _LIFETIME,
    )
    return invitation, base_url + reverse("invitation", args=[secret])


def open_invitations() -> QuerySet[Invitation]:
    invitations = Invitation.objects.filter(expires_at__gt=timezone.now())
    return invitations.select_related("created_by").order_by("pk")


def get_invitation(secret: str) -> Invitation:
    invitation = open_invitations().filter(digest=digest(secret)).first()
    if invitation is None:
        raise GoneError(
            "This invitation has been used or withdrawn, or has expired. Ask an admin for another."
        )
    return invitation


def accept_invitation(secret: str, name: str, password: str) -> User:
    with one_at_a_time("accounts"):
        invitation = get_invitation(secret)
        if User.objects.named(name):
            raise InputError(f"The name {name!r} is taken. Choose another.")
        invitation.delete()
        return create_user(name, invitation.role, password)


def withdraw_invitation(invitation_id: int) -> None:
    with one_at_a_time("accounts"):
        if not Invitation.objects.filter(pk=invitation_id).delete()[0]:
            raise NotFoundError("That invitation has already been used or withdrawn.")
