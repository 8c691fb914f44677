from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from adr_site.accounts.access import requires, user_of
from adr_site.accounts.roles import Area
from adr_site.errors import InputError
from adr_site.paging import page_of
from adr_site.text import storable
from runs import summary
from runs.charts import reward_charts
from runs.counting import MEASURES
from runs.filters import EpisodeFilter
from runs.models import Run
from runs.naming import run_numbered
from runs.overview import run_lines
from runs.regrade.plan import plan_regrade
from runs.regrade.running import judge_for
from runs.regrade_job import start_regrade, unfinished_jobs
from runs.staleness import gradable_episodes, stale_episodes
from tasks_app.content import SCENARIO


@requires(Area.RUNS)
def run_list(request: HttpRequest) -> HttpResponse:
    query = storable(request.GET.get("q", "")).strip()
    page = page_of(Run.objects.filter(name__icontains=query).order_by("-pk"), request, 25)
    context = {"page": page, "lines": run_lines(list(page)), "query": query}
    return render(request, "runs/list.html", context)


@requires(Area.RUNS)
def run_page(request: HttpRequest, pk: int) -> HttpResponse:
    run = run_numbered(pk)
    chosen = EpisodeFilter(request.GET, run.episodes.all())
    episodes, measure = chosen.chosen(), chosen.field
    results = summary.task_results(episodes, measure)
    # They use no web tools, write no report, and are neither regraded nor audited.
    only_scenarios = {result.task_type for result in results} == {SCENARIO}
    context = {
        "run": run,
        "filter": chosen,
        "measure": measure,
        "measure_name": MEASURES[measure],
        "totals": summary.totals(episodes, measure),
        "mean": summary.mean_reward(results),
        "means_by_type": summary.means_by_type(results),
        "only_scenarios": only_scenarios,
        "charts": reward_charts(episodes, measure, by_length=not only_scenarios),
        "is_being_worked_on": unfinished_jobs(run).exists(),
        "by_task": request.GET.get("view") == "tasks",
    }
    if context["by_task"]:
        page = page_of(summary.ordered(results, request.GET.get("order", "")), request)
        context |= {"page": page, "rows": summary.with_tasks(list(page))}
    else:
        related = ("task", "version", *(["details"] if only_scenarios else []))
        context["page"] = page_of(episodes.prefetch_related(*related), request)
    return render(request, "runs/run.html", context)


@requires(Area.RUNS)
def regrade_notice(request: HttpRequest, pk: int) -> HttpResponse:
    run = run_numbered(pk)
    ungraded = gradable_episodes(run).filter(grade=None).count()
    context = {"run": run, "stale": stale_episodes(run).count(), "ungraded": ungraded}
    return render(request, "runs/parts/regrade_notice.html", context)


@requires(Area.RUNS)
def regrade(request: HttpRequest, pk: int) -> HttpResponse:
    run = run_numbered(pk)
    given = request.POST if request.method == "POST" else request.GET
    judge = storable(given.get("judge", "")).strip()[:200] or settings.ADR_JUDGE_MODEL
    keep = given.get("others", "keep") == "keep"
    if request.method == "POST":
        return redirect(start_regrade(run, user_of(request), judge, keep_other_judges=keep))
    plan = plan_regrade(run, judge, keep_other_judges=keep)
    try:
        judge_for(plan)
        obstacle = ""
    except InputError as error:
        obstacle = str(error)
    return render(request, "runs/regrade.html", {"run": run, "plan": plan, "obstacle": obstacle})
