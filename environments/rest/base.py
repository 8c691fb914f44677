from typing import Any

from adrf.views import APIView
from django.contrib.auth.models import AnonymousUser
from django.http import HttpRequest
from pydantic import BaseModel
from rest_framework.request import Request
from rest_framework.response import Response

from adr_site.accounts.access import TokenAuthentication
from environments.callers import Caller, identify


class AlreadyIdentified(TokenAuthentication):
    """DRF would check the token again, on a thread of its own."""

    def authenticate(self, request: Request) -> Any:
        return AnonymousUser(), None


# An async DRF view behind the agent gateway. A bad token never reaches its handlers.
# A docstring here would be shown in the API reference, for any route that has no description.
class AgentView(APIView):
    authentication_classes = [AlreadyIdentified]
    permission_classes: list[Any] = []
    caller: Caller

    async def async_dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        self.caller = await identify(request)
        return await super().async_dispatch(request, *args, **kwargs)


def reply(body: BaseModel, status: int = 200) -> Response:
    return Response(body.model_dump(mode="json", exclude_unset=True), status=status)
