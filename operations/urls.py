from django.urls import path

from operations import views
from operations.metrics.views import metrics

urlpatterns = [path("", views.home, name="home"), path("metrics", metrics, name="metrics")]
