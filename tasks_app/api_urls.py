from django.urls import path

from tasks_app.api import flags

# A task's id may hold slashes, so no address has anything after one.
urlpatterns = [
    path("flags/<int:flag_id>/dismissal", flags.DismissalView.as_view(), name="api-dismissal"),
    path("redactions", flags.RedactionView.as_view(), name="api-redactions"),
]
