from django.urls import path

from runs.audit.labels import views as labels
from runs.audit.views import audit_page

_SET = "audit/labels/<int:set_id>/"

urlpatterns = [
    path("audit/", audit_page, name="audit"),
    path("audit/labels/", labels.set_list, name="label-sets"),
    path("audit/labels/draw/", labels.draw, name="label-draw"),
    path("audit/labels/import/", labels.upload, name="label-upload"),
    path(_SET, labels.set_page, name="label-set"),
    path(f"{_SET}items/<int:number>/", labels.item_page, name="label-item"),
    path(f"{_SET}disagreements/", labels.disagreement_page, name="label-disagreements"),
    path(f"{_SET}finish/", labels.finish, name="label-finish"),
    path(f"{_SET}score/", labels.score, name="label-score"),
    path(f"{_SET}delete/", labels.delete, name="label-delete"),
]
