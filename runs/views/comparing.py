from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from adr_site.accounts.access import requires
from adr_site.accounts.roles import Area
from adr_site.errors import InputError
from adr_site.web.paging import page_of
from runs.analysis.comparison import compare_runs, largest_differences
from runs.analysis.counting import MEASURES
from runs.analysis.filters import check_query, one_of
from runs.episodes import get_episode
from runs.models import Run
from runs.naming import run_numbered
from runs.transcripts.scorecard import lines_side_by_side
from runs.views.episodes import steps_from, transcript

_RUNS_OFFERED = 300


@requires(Area.RUNS)
def compare(request: HttpRequest) -> HttpResponse:
    a, b = (run_numbered(pk) if (pk := request.GET.get(side)) else None for side in "ab")
    check_query(request.GET, ["a", "b", "measure", "page"])
    measure = one_of(request.GET, "measure", list(MEASURES))
    offered = [*Run.objects.listed().order_by("-pk")[:_RUNS_OFFERED], *filter(None, (a, b))]
    context: dict[str, Any] = {"a": a, "b": b, "runs": list(dict.fromkeys(offered))}
    context |= {"measure": measure, "measures": MEASURES, "measure_name": MEASURES[measure]}
    if a and b:
        try:
            comparison = compare_runs(a, b, measure)
        except InputError as error:
            context["obstacle"] = str(error)
        else:
            context["comparison"], context["tasks"] = comparison, largest_differences(comparison)
            reach = max(0.05, *map(abs, comparison.interval))
            context["axis"] = (-reach, reach)
            context["page"] = page_of(comparison.flipped_criteria, request, 25)
    return render(request, "runs/compare.html", context)


@requires(Area.RUNS)
def side_by_side(request: HttpRequest, first: UUID, second: UUID) -> HttpResponse:
    sides = [transcript(e) | steps_from(e, 0) for e in (get_episode(first), get_episode(second))]
    if sides[0]["episode"].task_key != sides[1]["episode"].task_key:
        raise InputError("These two episodes are of different tasks.")
    rows = lines_side_by_side(sides[0]["card"], sides[1]["card"])
    return render(request, "runs/side_by_side.html", {"sides": sides, "rows": rows})
