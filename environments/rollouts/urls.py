from django.urls import path

from environments.rollouts import views

urlpatterns = [path("rollout/<event_id>/", views.rollout, name="rollout")]
