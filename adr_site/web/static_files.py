"""Static files, served from where they are installed, so that no collectstatic is needed."""

from typing import cast

from django.apps import apps
from django.conf import settings
from servestatic import ServeStaticASGI

from adr_site.web.asgi_types import Application

_KEPT_SECONDS = 86_400
_VENDORED_BY = ("django_htmx", "drf_spectacular_sidecar")


def with_static_files(application: Application) -> Application:
    # STATIC_URL changes with the files, so browsers may keep them and never meet a stale script.
    files = ServeStaticASGI(application, max_age=_KEPT_SECONDS, allow_all_origins=False)
    vendored = [f"{apps.get_app_config(name).path}/static" for name in _VENDORED_BY]
    for folder in (*vendored, *settings.STATICFILES_DIRS):
        files.add_files(str(folder), prefix=settings.STATIC_URL)
    return cast(Application, files)
