from django.urls import path

from environments.gaia2 import views

urlpatterns = [
    path("scenarios/", views.split_list, name="gaia2-splits"),
    path("scenarios/new-split/", views.new_split, name="gaia2-new-split"),
    path("scenarios/splits/<path:name>/", views.edit_split, name="gaia2-split"),
]
