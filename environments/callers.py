"""Who is calling an agent route."""

from dataclasses import dataclass

from django.conf import settings
from django.http import HttpRequest

from adr_site.accounts.models import Token, User
from adr_site.accounts.roles import Area
from adr_site.accounts.tokens import check_token, looks_like_ours, presented_token
from adr_site.database import in_db
from adr_site.errors import NotSignedInError


@dataclass(frozen=True)
class Caller:
    user: User | None = None
    token: Token | None = None
    may_use_server_keys: bool = False


async def identify(request: HttpRequest) -> Caller:
    secret = presented_token(request)
    # A script written for another server sends its OpenReward key here, or nothing.
    if settings.ADR_OPEN and not looks_like_ours(secret):
        return Caller()
    if not secret:
        raise NotSignedInError(
            "Send a token in the X-API-Key header. `adr create_token NAME --role agent` makes one."
        )
    token = await in_db(check_token, secret)
    token.user.require(Area.ENVIRONMENTS)
    return Caller(token.user, token, may_use_server_keys=True)
