from django.urls import include, path

from adr_site.jobs import api, views

api_routes = [
    path("jobs", api.JobListView.as_view(), name="api-jobs"),
    path("jobs/<uuid:job_id>", api.JobView.as_view(), name="api-job"),
    path("jobs/<uuid:job_id>/cancel", api.CancelView.as_view(), name="api-job-cancel"),
]

urlpatterns = [
    path("api/v1/", include(api_routes)),
    path("jobs/", views.job_list, name="job-list"),
    path("jobs/<uuid:job_id>/", views.job_detail, name="job"),
    path("jobs/<uuid:job_id>/progress/", views.job_progress, name="job-progress"),
    path("jobs/<uuid:job_id>/cancel/", views.cancel, name="job-cancel"),
]
