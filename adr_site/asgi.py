"""The whole site as one ASGI application: agent routes, static files and pages."""

import os

from django.core.asgi import get_asgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "adr_site.settings")
_pages = get_asgi_application()

# These need the apps, which the line above has loaded.
from adr_site.agent_gateway import AgentGateway  # noqa: E402
from adr_site.lifespan import with_lifespan  # noqa: E402
from adr_site.static_files import with_static_files  # noqa: E402

application = with_lifespan(AgentGateway(otherwise=with_static_files(_pages)))
