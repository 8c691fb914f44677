"""Role checks for pages. Signing in is already required of every page, by middleware."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from django.http import HttpRequest, HttpResponseBase
from rest_framework.request import Request

from adr_site.accounts.models import User
from adr_site.accounts.roles import Area

View = TypeVar("View", bound=Callable[..., HttpResponseBase])


def requires(area: Area) -> Callable[[View], View]:
    def decorate(view: View) -> View:
        @wraps(view)
        def checked(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
            user_of(request).require(area)
            return view(request, *args, **kwargs)

        return cast(View, checked)

    return decorate


def user_of(request: HttpRequest | Request) -> User:
    return cast(User, request.user)
