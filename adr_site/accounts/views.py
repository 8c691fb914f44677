from django.contrib import messages
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from adr_site.accounts.access import user_of
from adr_site.accounts.links import use_sign_in_link

# Someone who came in by link may have forgotten the old password, so it is not asked for.
_CAME_BY_LINK = "came_by_link"


@login_not_required
@never_cache
@require_GET
def sign_in_by_link(request: HttpRequest, secret: str) -> HttpResponse:
    user = use_sign_in_link(secret)
    login(request, user, backend="django.contrib.auth.backends.ModelBackend")
    request.session[_CAME_BY_LINK] = True
    return redirect("home")


@never_cache
def account(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    asks_for_old = user.has_usable_password() and not request.session.get(_CAME_BY_LINK)
    form_class = PasswordChangeForm if asks_for_old else SetPasswordForm
    form = form_class(user, request.POST if request.method == "POST" else None)
    if form.is_valid():
        update_session_auth_hash(request, form.save())
        request.session.pop(_CAME_BY_LINK, None)
        messages.success(request, "Your password is set.")
        return redirect("home")
    return render(request, "accounts/account.html", {"form": form})
