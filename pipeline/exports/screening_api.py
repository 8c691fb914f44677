from django.db.models import QuerySet
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from adr_site.accounts.access import user_of
from adr_site.accounts.roles import Area
from adr_site.api.base import Serializer, validated
from pipeline.exports import screening
from tasks_app.api.serializers import TaskDetailSerializer
from tasks_app.models import FlagKind, Import, Task


class ScreeningSerializer(Serializer):
    id = serializers.IntegerField(help_text="The `import_id` in the job's result.")
    created_at = serializers.DateTimeField()
    candidates = serializers.IntegerField()


class DropSerializer(Serializer):
    ids = serializers.ListField(child=serializers.CharField(), allow_empty=False)


class ReceiptSerializer(Serializer):
    receipt = serializers.CharField(help_text="Undoes the drop of a single candidate.")


class DroppedSerializer(Serializer):
    receipt = serializers.CharField(allow_null=True, help_text="Null for several candidates.")


class SharedSerializer(Serializer):
    shared = serializers.IntegerField()


@extend_schema(summary="Your imports that nobody else can see yet")
class ScreeningListView(ListAPIView[Import]):
    area = Area.TASKS
    serializer_class = ScreeningSerializer
    filter_backends = ()

    def get_queryset(self) -> QuerySet[Import]:
        return screening.screenings_of(user_of(self.request))


class ScreeningView(APIView):
    area = Area.TASKS

    @extend_schema(responses={204: None}, summary="Discard an import without sharing any of it")
    def delete(self, request: Request, import_id: int) -> Response:
        screening.discard_import(screening.get_screening(import_id, user_of(request)))
        return Response(status=204)


@extend_schema(
    parameters=[OpenApiParameter("flag", enum=FlagKind.values), OpenApiParameter("q")],
    summary="The candidates that wait to be screened, with their flags",
)
class CandidateListView(ListAPIView[Task]):
    area = Area.TASKS
    serializer_class = TaskDetailSerializer
    filter_backends = ()

    def get_queryset(self) -> QuerySet[Task]:
        batch = screening.get_screening(self.kwargs["import_id"], user_of(self.request))
        query = self.request.query_params
        tasks = screening.candidates_of(
            batch, flag=query.get("flag", ""), search=query.get("q", "")
        )
        return tasks.prefetch_related("current__created_by", "current__flags__twin")


class DropView(APIView):
    area = Area.TASKS

    @extend_schema(
        request=DropSerializer,
        responses=DroppedSerializer,
        summary="Delete candidates, and keep them out of later imports",
    )
    def post(self, request: Request, import_id: int) -> Response:
        batch = screening.get_screening(import_id, user_of(request))
        keys = validated(DropSerializer, request)["ids"]
        return Response({"receipt": screening.drop_candidates(batch, keys)})


class RestoreView(APIView):
    area = Area.TASKS

    @extend_schema(request=ReceiptSerializer, responses={204: None}, summary="Undo a drop")
    def post(self, request: Request, import_id: int) -> Response:
        batch = screening.get_screening(import_id, user_of(request))
        screening.restore_candidate(batch, validated(ReceiptSerializer, request)["receipt"])
        return Response(status=204)


class ShareView(APIView):
    area = Area.TASKS

    @extend_schema(
        request=None, responses=SharedSerializer, summary="Share what is left with the team"
    )
    def post(self, request: Request, import_id: int) -> Response:
        batch = screening.get_screening(import_id, user_of(request))
        return Response({"shared": screening.share_candidates(batch)})
