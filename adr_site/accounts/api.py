from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from adr_site.accounts.authentication import TokenAuthentication
from adr_site.accounts.roles import Role
from adr_site.api.base import Serializer


class TokenScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = TokenAuthentication
    match_subclasses = True
    # The settings define the scheme. Defined here, each subclass would claim its name anew.
    name: list[str] = []

    def get_security_definition(self, auto_schema: Any) -> list[Any]:
        return []

    def get_security_requirement(self, auto_schema: Any) -> dict[str, list[Any]]:
        return {"token": []}


class AccountSerializer(Serializer):
    username = serializers.CharField()
    role = serializers.ChoiceField(Role.choices)


class MeView(APIView):
    permission_classes = [IsAuthenticated]

    @extend_schema(responses=AccountSerializer, summary="The account that you are using")
    def get(self, request: Request) -> Response:
        return Response(AccountSerializer(request.user).data)
