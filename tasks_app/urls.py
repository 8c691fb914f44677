from django.urls import path

from tasks_app import views

urlpatterns = [
    path("tasks/", views.task_list, name="task-list"),
    path("tasks/<path:key>/", views.task_detail, name="task"),
]
