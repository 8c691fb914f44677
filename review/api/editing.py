"""What the editor needs before a decision: drafts, merges and tries."""

from django.template.loader import render_to_string
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from adr_site.accounts.access import user_of
from adr_site.api import validated
from grading.judges import Finding
from review.api import inputs, outputs
from review.api.base import ReviewView
from review.conflicts import merge_edits
from review.drafts import discard_draft, save_draft
from review.standing import Standing
from review.trials import try_rubric
from tasks_app.changes import get_task


class DraftView(ReviewView):
    @extend_schema(
        request=inputs.DraftInputSerializer, responses={204: None}, summary="Keep your draft"
    )
    def put(self, request: Request, key: str) -> Response:
        draft = validated(inputs.DraftInputSerializer, request)
        save_draft(get_task(key), user_of(request), **draft)
        return Response(status=204)

    @extend_schema(responses={204: None}, summary="Discard your draft")
    def delete(self, request: Request, key: str) -> Response:
        discard_draft(get_task(key), user_of(request))
        return Response(status=204)


class MergeView(ReviewView):
    @extend_schema(
        request=inputs.MergeInputSerializer,
        responses=outputs.MergeSerializer,
        summary="Carry edits of an older version over to the newest. Nothing is stored",
    )
    def post(self, request: Request, key: str) -> Response:
        task, data = get_task(key), validated(inputs.MergeInputSerializer, request)
        if "revision" in data:
            Standing(task).require_revision(data["revision"])
        merge = merge_edits(task, data["version"], data["edits"], data["picks"])
        context = vars(merge) | {"version": task.latest, "seen": data["version"]}
        html = render_to_string("review/parts/conflict.html", context)
        return Response(outputs.MergeSerializer(vars(merge) | {"html": html}).data)


class TrialView(ReviewView):
    @extend_schema(
        request=inputs.TrialInputSerializer,
        responses=outputs.TrialSerializer,
        summary="Judge an answer against a task's rubric, with your edits. Nothing is stored",
    )
    def post(self, request: Request, key: str) -> Response:
        data = validated(inputs.TrialInputSerializer, request)
        known = {one.pop("criterion"): Finding(**one) for one in data.pop("known", [])}
        judgement = try_rubric(get_task(key), known=known, **data)
        trial = {
            "judge": judgement.judge,
            "reward": judgement.reward,
            "tally": judgement.tally,
            "verdicts": [
                vars(finding) | {"criterion": wording}
                for wording, finding in judgement.findings.items()
            ],
            "error": judgement.error,
        }
        return Response(outputs.TrialSerializer(trial).data)
