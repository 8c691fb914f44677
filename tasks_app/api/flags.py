from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from adr_site.accounts.access import user_of
from adr_site.accounts.roles import Area
from adr_site.api import Serializer, validated
from tasks_app.api.serializers import FlagSerializer, TaskDetailSerializer
from tasks_app.changes import get_task
from tasks_app.flags.flagging import dismiss_flag, get_flag, reopen_flag
from tasks_app.redaction import redact_task


class RedactionSerializer(Serializer):
    task = serializers.CharField(help_text="The task's id.")
    extra = serializers.ListField(
        child=serializers.CharField(allow_blank=True),
        default=list,
        max_length=100,
        help_text="Passages to remove besides the marked ones.",
    )
    marked = serializers.BooleanField(default=True, help_text="False removes only `extra`.")


class DismissalView(APIView):
    area = Area.TASKS

    @extend_schema(request=None, responses=FlagSerializer, summary="Dismiss a flag")
    def post(self, request: Request, flag_id: int) -> Response:
        user = user_of(request)
        dismiss_flag(get_flag(flag_id, user), by=user)
        return Response(FlagSerializer(get_flag(flag_id, user)).data)

    @extend_schema(responses={200: FlagSerializer}, summary="Open a dismissed flag again")
    def delete(self, request: Request, flag_id: int) -> Response:
        user = user_of(request)
        reopen_flag(get_flag(flag_id, user))
        return Response(FlagSerializer(get_flag(flag_id, user)).data)


class RedactionView(APIView):
    area = Area.TASKS

    @extend_schema(
        request=RedactionSerializer,
        responses=TaskDetailSerializer,
        summary="Remove personal data from a task and its whole history, for good",
    )
    def post(self, request: Request) -> Response:
        data, user = validated(RedactionSerializer, request), user_of(request)
        task = get_task(data["task"], viewer=user)
        redact_task(task, by=user, extra=data["extra"], marked=data["marked"])
        return Response(TaskDetailSerializer(get_task(task.key, viewer=user)).data)
