"""The People page. A new link or token is in the reply to its form, and is never stored."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib import messages
from django.db.models import F
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache

from adr_site.accounts import invitations, people, tokens
from adr_site.accounts.access import requires, user_of
from adr_site.accounts.forms import InvitationForm, RoleForm, TokenForm
from adr_site.accounts.links import create_password_link, site_url_of
from adr_site.accounts.roles import Area, Role
from adr_site.accounts.users import get_user
from adr_site.errors import AppError
from adr_site.web.forms import cleaned

View = Callable[..., HttpResponse]


def _action(view: View) -> View:
    """A form on the page. A refusal is shown on the page too."""

    @wraps(view)
    def acted(request: HttpRequest, **address: Any) -> HttpResponse:
        if request.method != "POST":
            return redirect("people")
        try:
            return view(request, **address)
        except AppError as error:
            return _page(request, status=error.status, error=str(error))

    return never_cache(requires(Area.ADMIN)(acted))


@requires(Area.ADMIN)
def people_page(request: HttpRequest) -> HttpResponse:
    return _page(request)


@_action
def invite(request: HttpRequest) -> HttpResponse:
    given = cleaned(InvitationForm(request.POST, prefix="invite"))
    _, link = invitations.invite(**given, by=user_of(request), base_url=site_url_of(request))
    hint = f"It lets one person join with the {given['role']} role, within 7 days."
    return _page(request, secret={"label": "Invitation link", "value": link, "hint": hint})


@_action
def withdraw(request: HttpRequest, invitation_id: int) -> HttpResponse:
    invitations.withdraw_invitation(invitation_id)
    return _done(request, "The invitation is withdrawn.")


@_action
def set_role(request: HttpRequest, user_id: int) -> HttpResponse:
    user = people.change_person(user_id, **cleaned(RoleForm(request.POST)))
    return _done(request, f"{user} now has the {user.role} role.")


@_action
def set_active(request: HttpRequest, user_id: int, is_active: bool) -> HttpResponse:
    user = people.change_person(user_id, is_active=is_active)
    return _done(request, f"{user} is {'active again' if is_active else 'deactivated'}.")


@_action
def password_link(request: HttpRequest, user_id: int) -> HttpResponse:
    user = people.get_person(user_id)
    link = create_password_link(user, site_url_of(request), by=user_of(request))
    hint = f"It lets {user} choose a new password, once, within 3 days."
    return _page(request, secret={"label": "Password link", "value": link, "hint": hint})


@_action
def create_token(request: HttpRequest) -> HttpResponse:
    given = cleaned(TokenForm(request.POST, prefix="token"))
    token = people.issue_token(given["username"], given["role"])
    user = get_user(given["username"])
    hint = f"It acts as {user.username}, with the {user.role} role. Send it as X-API-Key."
    return _page(request, secret={"label": "New token", "value": token, "hint": hint})


@_action
def revoke_token(request: HttpRequest, prefix: str) -> HttpResponse:
    return _done(request, f"The token {tokens.revoke_token(prefix)} is revoked.")


def _page(request: HttpRequest, status: int = 200, **more: Any) -> HttpResponse:
    typed = request.POST if "error" in more and "token-role" in request.POST else None
    context = {
        "people": people.everyone(),
        "roles": Role.values,
        "invitations": invitations.open_invitations(),
        "invitation_form": InvitationForm(prefix="invite"),
        "tokens": people.all_tokens().order_by(F("revoked_at").desc(nulls_first=True), "pk"),
        "token_form": TokenForm(typed, prefix="token"),
    }
    return render(request, "accounts/people.html", context | more, status=status)


def _done(request: HttpRequest, message: str) -> HttpResponse:
    messages.success(request, message)
    still_admin = people.get_person(user_of(request).pk).can_use(Area.ADMIN)
    return redirect("people" if still_admin else "home")
