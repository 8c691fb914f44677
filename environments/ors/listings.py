"""Routes that need no session."""

from typing import Any

from django.conf import settings
from django.http import HttpRequest, JsonResponse

from adr_site import __version__
from adr_site.database import in_db
from environments import catalog, research
from environments.callers import Caller
from environments.keys import Keys, missing_secrets
from environments.ors.requests import (
    RangeBody,
    SplitBody,
    TaskBody,
    agent_route,
    body_of,
    environment_of,
)


async def health(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"status": "ok"})


@agent_route("GET")
async def version(request: HttpRequest, caller: Caller) -> Any:
    return {"version": __version__, "build_sha": None}


@agent_route("GET")
async def list_environments(request: HttpRequest, caller: Caller) -> Any:
    return catalog.ENVIRONMENTS


@agent_route("GET")
async def required_secrets(request: HttpRequest, caller: Caller) -> Any:
    keys = Keys().or_the_servers() if caller.may_use_server_keys else Keys()
    return {"secrets": missing_secrets(keys, settings.ADR_JUDGE_MODEL, settings.ADR_WEB_ARCHIVE)}


@agent_route("GET")
async def tools(request: HttpRequest, caller: Caller) -> Any:
    environment_of(request)
    return research.tool_list()


@agent_route("GET")
async def splits(request: HttpRequest, caller: Caller) -> Any:
    environment_of(request)
    return [{"name": catalog.TRAIN, "type": "train"}]


@agent_route("POST")
async def num_tasks(request: HttpRequest, caller: Caller) -> Any:
    environment_of(request)
    return {"num_tasks": await in_db(catalog.count_tasks, body_of(request, SplitBody).split)}


@agent_route("POST")
async def task(request: HttpRequest, caller: Caller) -> Any:
    name, body = environment_of(request), body_of(request, TaskBody)
    item = await in_db(catalog.item_at, body.split, body.index)
    return {"task": catalog.spec_of(item), "env_name": name}


@agent_route("POST")
async def tasks(request: HttpRequest, caller: Caller) -> Any:
    name, body = environment_of(request), body_of(request, RangeBody)
    specs = await in_db(catalog.task_specs, body.split, body.start, body.stop)
    return {"tasks": specs, "env_name": name}
