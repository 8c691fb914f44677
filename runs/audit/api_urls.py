from django.urls import path

from runs.audit.api import AuditView
from runs.audit.labels import api

_SET = "label-sets/<int:set_id>"

urlpatterns = [
    path("audit", AuditView.as_view()),
    path("label-sets", api.LabelSetsView.as_view()),
    path("label-sets/import", api.ImportView.as_view()),
    path(_SET, api.LabelSetView.as_view()),
    path(f"{_SET}/next", api.NextItemView.as_view()),
    path(f"{_SET}/items/<int:number>", api.ItemView.as_view()),
    path(f"{_SET}/finish", api.FinishView.as_view()),
    path(f"{_SET}/agreement", api.AgreementView.as_view()),
    path(f"{_SET}/disagreements", api.DisagreementsView.as_view()),
    path(f"{_SET}/score", api.ScoreView.as_view()),
    path(f"{_SET}/export", api.ExportView.as_view(), name="api-label-export"),
]
