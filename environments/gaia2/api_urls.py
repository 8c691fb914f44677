from django.urls import path

from environments.gaia2 import api

urlpatterns = [
    path("gaia2/splits", api.SplitListView.as_view()),
    path("gaia2/splits/<path:name>", api.SplitView.as_view()),
]
