from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from adr_site.accounts.access import user_of
from adr_site.accounts.links import site_url_of
from adr_site.accounts.roles import Area
from operations.stages import stages


def home(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    way = stages(user)
    context = {
        "stages": way,
        "next_stage": next((stage for stage in way if stage.is_due), None),
        "may_play": user.can_use(Area.ENVIRONMENTS),
        "address": site_url_of(request),
        "judge": settings.ADR_JUDGE_MODEL,
        "archive": settings.ADR_WEB_ARCHIVE,
    }
    return render(request, "home.html", context)
