from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.crypto import constant_time_compare
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from adr_site.accounts.access import user_of
from adr_site.accounts.links import site_url_of
from adr_site.accounts.roles import Area
from adr_site.accounts.tokens import check_token, presented_token
from adr_site.errors import NotSignedInError
from operations.stages import stages_for

_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def home(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    stages = stages_for(user)
    context = {
        "stages": stages,
        "next_stage": next((stage for stage in stages if stage.is_due), None),
        "may_play": user.can_use(Area.ENVIRONMENTS),
        "address": site_url_of(request),
        "judge": settings.ADR_JUDGE_MODEL,
        "archive": settings.ADR_WEB_ARCHIVE,
    }
    return render(request, "home.html", context)


@login_not_required
@never_cache
@require_GET
def metrics(request: HttpRequest) -> HttpResponse:
    _check_metrics_token(presented_token(request))

    from prometheus_client import generate_latest

    from operations.metrics import DatabaseCollector

    return HttpResponse(generate_latest(DatabaseCollector()), _METRICS_TYPE)


def _check_metrics_token(secret: str) -> None:
    if not secret:
        raise NotSignedInError(
            "Send ADR_METRICS_TOKEN, or a researcher's token, as `Authorization: Bearer`."
        )
    if not constant_time_compare(secret, settings.ADR_METRICS_TOKEN):
        check_token(secret).user.require(Area.RUNS)
