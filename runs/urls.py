from django.urls import include, path

from runs.views import comparing, episodes, fixing, regrading, runs

_OF_AN_EPISODE = [
    path("", episodes.episode_page, name="episode"),
    path("next/", episodes.neighbour, {"offset": 1}, name="next-episode"),
    path("previous/", episodes.neighbour, {"offset": -1}, name="previous-episode"),
    path("answer/", episodes.answer_text, name="episode-answer"),
    path("verdicts/", episodes.verdicts, name="episode-verdicts"),
    path("steps/", episodes.steps, name="episode-steps"),
    path("steps/<int:pk>/", episodes.step, name="episode-step"),
    path("fix/", fixing.fix_criterion, name="fix-criterion"),
]

urlpatterns = [
    path("runs/", runs.run_list, name="run-list"),
    path("runs/deleted/", runs.deleted, name="deleted-runs"),
    path("runs/compare/", comparing.compare, name="compare-runs"),
    path("runs/compare/<uuid:first>/<uuid:second>/", comparing.side_by_side, name="side-by-side"),
    path("runs/<int:pk>/", runs.run_page, name="run"),
    path("runs/<int:pk>/regrade/", regrading.regrade, name="regrade"),
    path("runs/<int:pk>/regrade/notice/", regrading.regrade_notice, name="regrade-notice"),
    path("runs/<int:pk>/gradings/", regrading.gradings, name="gradings"),
    path("runs/<int:pk>/delete/", runs.delete, name="delete-run"),
    path("runs/<int:pk>/restore/", runs.restore, name="restore-run"),
    path("episodes/<uuid:uid>/", include(_OF_AN_EPISODE)),
    path("", include("runs.imports.urls")),
    path("", include("runs.audit.urls")),
]
