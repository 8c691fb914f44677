from django.urls import path

from adr_site.jobs import api

urlpatterns = [
    path("jobs", api.JobListView.as_view(), name="api-jobs"),
    path("jobs/<uuid:job_id>", api.JobView.as_view(), name="api-job"),
    path("jobs/<uuid:job_id>/cancel", api.CancelView.as_view(), name="api-job-cancel"),
]
