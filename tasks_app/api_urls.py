from django.urls import path

from tasks_app.api import flags, releases, tasks

# A task's id may hold slashes, so no address has anything after one.
urlpatterns = [
    path("tasks", tasks.TaskListView.as_view()),
    path("tasks.<slug:extension>", tasks.TaskFileView.as_view(), name="api-task-file"),
    path("tasks/<path:key>", tasks.TaskView.as_view()),
    path("task-history/<path:key>", tasks.HistoryView.as_view()),
    path("task-versions/<int:number>/<path:key>", tasks.VersionView.as_view()),
    path("restorations", tasks.RestorationView.as_view()),
    path("bulk-actions", tasks.BulkActionView.as_view()),
    path("flags/<int:flag_id>/dismissal", flags.DismissalView.as_view(), name="api-dismissal"),
    path("redactions", flags.RedactionView.as_view(), name="api-redactions"),
    path("releases", releases.ReleaseListView.as_view()),
    path("releases/next", releases.NextReleaseView.as_view()),
    path("releases/<slug:name>", releases.ReleaseView.as_view()),
    path("releases/<slug:name>/serve", releases.ServeView.as_view()),
    path("releases/<slug:name>/changes", releases.ChangesView.as_view()),
    path(
        "releases/<slug:name>/dataset.<slug:extension>",
        releases.ReleaseFileView.as_view(),
        name="api-release-file",
    ),
]
