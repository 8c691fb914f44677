from django.urls import include, path

from runs.api import episodes, runs

urlpatterns = [
    path("runs", runs.RunListView.as_view()),
    path("runs/deleted", runs.DeletedRunListView.as_view()),
    path("runs/<int:pk>", runs.RunView.as_view()),
    path("runs/<int:pk>/episodes", runs.RunEpisodesView.as_view()),
    path("runs/<int:pk>/regrade", runs.RegradeView.as_view()),
    path("runs/<int:pk>/gradings", runs.GradingsView.as_view()),
    path("runs/<int:pk>/restore", runs.RestoreView.as_view()),
    path("runs/<int:pk>/compare/<int:other>", runs.ComparisonView.as_view()),
    path("episodes/<uuid:uid>", episodes.EpisodeView.as_view()),
    path("episodes/<uuid:uid>/grades", episodes.GradesView.as_view()),
    path("episodes/<uuid:uid>/hints", episodes.HintsView.as_view(), name="api-hints"),
    path(
        "episodes/<uuid:uid>/corrections",
        episodes.CorrectionsView.as_view(),
        name="api-corrections",
    ),
    path("episodes/<uuid:uid>/fixes", episodes.FixesView.as_view()),
    path("episodes/<uuid:uid>/fixes/preview", episodes.FixPreviewView.as_view()),
    path("", include("runs.imports.api_urls")),
    path("", include("runs.audit.api_urls")),
]
