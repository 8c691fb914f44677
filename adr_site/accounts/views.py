from django.contrib import messages
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.db import transaction
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from adr_site.accounts.access import user_of
from adr_site.accounts.forms import JoinForm
from adr_site.accounts.invitations import accept_invitation, get_invitation
from adr_site.accounts.links import get_link, use_sign_in_link
from adr_site.accounts.models import User
from adr_site.errors import InputError

# Someone who came in by link may have forgotten the old password, so it is not asked for.
_CAME_BY_LINK = "came_by_link"


@login_not_required
@never_cache
@require_GET
def sign_in_by_link(request: HttpRequest, secret: str) -> HttpResponse:
    response = _let_in(request, use_sign_in_link(secret))
    request.session[_CAME_BY_LINK] = True
    return response


@login_not_required
@never_cache
def password_by_link(request: HttpRequest, secret: str) -> HttpResponse:
    user = get_link(secret).user
    form = SetPasswordForm(user, _posted(request))
    if form.is_valid():
        form.save(commit=False)
        with transaction.atomic():
            use_sign_in_link(secret)
            user.save(update_fields=["password"])
        return _let_in(request, user)
    return render(request, "accounts/password.html", {"form": form, "person": user})


@login_not_required
@never_cache
def join(request: HttpRequest, secret: str) -> HttpResponse:
    invitation = get_invitation(secret)
    form = JoinForm(_posted(request))
    if form.is_valid():
        try:
            name, password = form.cleaned_data["username"], form.cleaned_data["password1"]
            return _let_in(request, accept_invitation(secret, name, password))
        except InputError as error:
            form.add_error("username", str(error))
    return render(request, "accounts/join.html", {"form": form, "invitation": invitation})


@never_cache
def account(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    asks_for_old = user.has_usable_password() and not request.session.get(_CAME_BY_LINK)
    form_class = PasswordChangeForm if asks_for_old else SetPasswordForm
    form = form_class(user, _posted(request))
    if form.is_valid():
        update_session_auth_hash(request, form.save())
        request.session.pop(_CAME_BY_LINK, None)
        messages.success(request, "Your password is set.")
        return redirect("home")
    return render(request, "accounts/account.html", {"form": form})


def _posted(request: HttpRequest) -> QueryDict | None:
    return request.POST if request.method == "POST" else None


def _let_in(request: HttpRequest, user: User) -> HttpResponse:
    login(request, user, backend="django.contrib.auth.backends.ModelBackend")
    return redirect("home")
