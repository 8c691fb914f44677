from django.urls import path

from pipeline.rubrics import views

urlpatterns = [path("rubrics/", views.overview, name="rubrics")]
for name in ("generate", "check"):
    urlpatterns += [
        path(f"rubrics/{name}/", views.start, {"name": name}, name=f"rubrics-{name}"),
        path(f"rubrics/{name}/estimate/", views.estimate, {"name": name}),
    ]
