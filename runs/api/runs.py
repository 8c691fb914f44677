from dataclasses import asdict

from django.db.models import QuerySet
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.generics import GenericAPIView, ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from adr_site.accounts.access import user_of
from adr_site.accounts.roles import Area
from adr_site.api import Serializer, validated
from adr_site.errors import InputError
from adr_site.jobs.api import JobSerializer, job_started
from runs import summary
from runs.comparison import compare_runs, comparison_record
from runs.counting import MEASURES
from runs.exporting import episode_summary
from runs.filters import EpisodeFilter
from runs.models import Episode, Run
from runs.naming import run_numbered
from runs.regrade_job import start_regrade


class RunSerializer(serializers.ModelSerializer[Run]):
    class Meta:
        model = Run
        fields = ["id", "name", "model", "created_at"]


class RegradeSerializer(Serializer):
    judge = serializers.CharField(max_length=200, default="", help_text="Default: the server's.")
    keep_other_judges = serializers.BooleanField(default=False)


@extend_schema(summary="The runs, newest first")
class RunListView(ListAPIView[Run]):
    area = Area.RUNS
    serializer_class = RunSerializer
    queryset = Run.objects.order_by("-pk")
    filterset_fields = ["name"]


class _FilteredView(GenericAPIView[Episode]):
    area = Area.RUNS
    queryset = Episode.objects.none()
    filterset_class = EpisodeFilter

    def chosen(self, run: Run) -> tuple[QuerySet[Episode], str]:
        chosen = EpisodeFilter(self.request.query_params, run.episodes.all())
        return chosen.chosen(), chosen.field


class RunView(_FilteredView):
    @extend_schema(
        summary="A run's mean reward, counts and failure rates",
        filters=True,
        responses=OpenApiTypes.OBJECT,
    )
    def get(self, request: Request, pk: int) -> Response:
        run = run_numbered(pk)
        episodes, measure = self.chosen(run)
        results, totals = summary.task_results(episodes, measure), summary.totals(episodes, measure)
        means = {"all": summary.mean_reward(results), **summary.means_by_type(results)}
        figures = {
            "measure": measure,
            "means": {name: mean and asdict(mean) for name, mean in means.items()},
            "judges": sorted(totals.judges),
        }
        return Response({**RunSerializer(run).data, **figures, **totals.as_record()})


class RunEpisodesView(_FilteredView):
    @extend_schema(
        summary="A run's episodes, paged by `limit` and `offset`",
        filters=True,
        responses=OpenApiTypes.OBJECT,
    )
    def get(self, request: Request, pk: int) -> Response:
        episodes, _ = self.chosen(run_numbered(pk))
        page = self.paginate_queryset(episodes.prefetch_related("task")) or []
        return self.get_paginated_response([episode_summary(episode) for episode in page])


class RegradeView(APIView):
    area = Area.RUNS

    @extend_schema(
        summary="Judge what is stale or ungraded",
        request=RegradeSerializer,
        responses={202: JobSerializer},
    )
    def post(self, request: Request, pk: int) -> Response:
        given = validated(RegradeSerializer, request)
        return job_started(start_regrade(run_numbered(pk), user_of(request), **given))


class ComparisonView(APIView):
    area = Area.RUNS

    @extend_schema(
        summary="Compare two runs. The difference is the second minus the first",
        parameters=[OpenApiParameter("measure", enum=list(MEASURES))],
        responses=OpenApiTypes.OBJECT,
    )
    def get(self, request: Request, pk: int, other: int) -> Response:
        measure = request.query_params.get("measure", "reward")
        if measure not in MEASURES:
            raise InputError(f"measure must be one of {', '.join(MEASURES)}.")
        comparison = compare_runs(run_numbered(pk), run_numbered(other), measure)
        return Response(comparison_record(comparison))
