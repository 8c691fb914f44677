"""What admins do to accounts."""

from django.db.models import QuerySet
from django.utils import timezone

from adr_site.accounts.models import Invitation, SignInLink, Token, User
from adr_site.accounts.roles import Role
from adr_site.accounts.tokens import create_token
from adr_site.accounts.users import get_or_create_user
from adr_site.db.access import one_at_a_time
from adr_site.errors import ConflictError, NotFoundError


def everyone() -> QuerySet[User]:
    return User.objects.order_by("-is_active", "username")


def all_tokens() -> QuerySet[Token]:
    return Token.objects.select_related("user").order_by("pk")


def get_person(user_id: int) -> User:
    user = User.objects.filter(pk=user_id).first()
    if user is None:
        raise NotFoundError("There is no such account.")
    return user


def change_person(user_id: int, *, role: str | None = None, is_active: bool | None = None) -> User:
    """Sessions and tokens follow from their next request."""
    with one_at_a_time("accounts"):
        user = get_person(user_id)
        was_admin, was_agent = _is_admin(user), user.role == Role.AGENT
        user.role = role or user.role
        user.is_active = user.is_active if is_active is None else is_active
        if was_admin and not _is_admin(user):
            _step_down(user)
        if was_agent and user.role != Role.AGENT:
            # These are in the hands of agents, which must never read a rubric.
            user.tokens.filter(revoked_at=None).update(revoked_at=timezone.now())
        if not user.is_active:
            SignInLink.objects.filter(user=user).delete()
        user.save(update_fields=["role", "is_active"])
        return user


def issue_token(name: str, role: str) -> str:
    """A new token for this account, which is created if it is missing."""
    with one_at_a_time("accounts"):
        user = get_or_create_user(name, role)
        user.require_active()
        return create_token(user)


def _is_admin(user: User) -> bool:
    return user.is_active and user.role == Role.ADMIN


def _step_down(user: User) -> None:
    if not User.objects.filter(role=Role.ADMIN, is_active=True).exclude(pk=user.pk).exists():
        raise ConflictError(f"{user} is the last admin. Make someone else an admin first.")
    # Otherwise they could let themselves back in.
    Invitation.objects.filter(created_by=user).delete()
    SignInLink.objects.filter(created_by=user).delete()
