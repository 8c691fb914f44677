from django.urls import path

from environments.rest import views

urlpatterns = [
    path("environments", views.EnvironmentsView.as_view()),
    path("environments/<str:name>/tasks", views.TasksView.as_view()),
    path("sessions", views.SessionsView.as_view()),
    path("sessions/<str:sid>", views.SessionView.as_view()),
    path("sessions/<str:sid>/tools/<str:name>", views.ToolView.as_view()),
    path("sessions/<str:sid>/answer", views.AnswerView.as_view()),
]
