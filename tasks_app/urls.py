from django.urls import path

from tasks_app.views import releases, task, task_list

urlpatterns = [
    path("tasks/", task_list.task_list, name="task-list"),
    path("tasks/<path:key>/", task.task_page, name="task"),
    path("releases/", releases.release_list, name="release-list"),
    path("releases/next/", releases.next_release, name="next-release"),
    path("releases/<str:name>/", releases.release_page, name="release"),
]
