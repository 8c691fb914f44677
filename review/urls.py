from django.urls import path

from review import views

urlpatterns = [
    path("review/", views.queue, name="review"),
    path("review/tasks/<path:key>/", views.one_task, name="review-task"),
    path("review/drafts/", views.drafts, name="review-drafts"),
    path("review/adjudication/", views.disputes, name="review-disputes"),
    path("review/adjudication/<path:key>/", views.adjudication, name="review-adjudication"),
    path("progress/", views.dashboard, name="review-progress"),
    path("progress/policy/", views.change_policy, name="review-policy"),
]
