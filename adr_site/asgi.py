"""The whole site as one ASGI application: agent routes, static files and pages."""

import os

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "adr_site.settings")
django.setup(set_prefix=False)

# These need the apps, which the line above has loaded.
from adr_site.web.agent_gateway import AgentGateway  # noqa: E402
from adr_site.web.lifespan import with_lifespan  # noqa: E402
from adr_site.web.page_handler import PageHandler, with_static_files  # noqa: E402

application = with_lifespan(AgentGateway(otherwise=with_static_files(PageHandler())))
