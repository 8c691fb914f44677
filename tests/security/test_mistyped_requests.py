"""A REST route refuses what it would otherwise ignore."""

import httpx
import pytest
from django.db import transaction

from tasks_app.models import Release
from tests.security import routes
from tests.support.accounts import token_for

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")


def offered(send, paths, world):
    """The reply to each method that each route has."""
    for path in paths:
        replies = {method: send(method, path.format(**world)) for method in METHODS}
        taken = {method: reply for method, reply in replies.items() if reply.status_code != 405}
        assert taken, path
        yield from ((f"{method} {path}", reply) for method, reply in taken.items())


def not_refused(replies, *words):
    return [
        f"{request}: {reply.status_code}"
        for request, reply in replies
        if reply.status_code != 400 or not any(word in reply.json()["detail"] for word in words)
    ]


def test_every_route_refuses_an_unknown_query_parameter(world, api_as):
    api = api_as("admin")

    def send(method, path):
        return api.generic(method, f"/api/v1/{path}{'&' if '?' in path else '?'}colour=red")

    assert not_refused(offered(send, routes.REST, world), "'colour'") == []


@pytest.mark.slow
def test_every_agent_route_refuses_an_unknown_query_parameter(server, world):
    paths = [path for path in routes.AGENT_ROUTES if path.startswith("/api/v1/")]
    with httpx.Client(base_url=server.url, headers={"X-API-Key": token_for("agent")}) as agent:
        replies = offered(
            lambda method, path: agent.request(method, f"{path}?spilt=a"), paths, world
        )
        assert not_refused(replies, "'spilt'") == []


def test_every_route_refuses_an_unknown_field(world, api_as):
    api = api_as("admin")

    def send(method, path):
        with transaction.atomic():
            reply = api.generic(method, f"/api/v1/{path}", '{"colour": 1}', "application/json")
            if reply.status_code == 415:
                reply = api.post(f"/api/v1/{path}", {"colour": 1}, format="multipart")
            transaction.set_rollback(True)
        return reply

    # A piece of a file is any bytes.
    paths = [path for path in routes.REST if "/files/" not in path]
    assert not_refused(offered(send, paths, world), "'colour'", "takes no body") == []


@pytest.mark.parametrize(
    ("query", "named"),
    [
        ("tasks?type=search", "Did you mean task_type?"),
        ("tasks?Status=included", "Did you mean status?"),
        ("tasks?status=included&status=excluded", "status: Give it once."),
        ("tasks?limit=ten", "limit: 'ten' is not a whole number"),
        ("tasks?limit=0", "limit: '0'"),
        ("tasks?offset=-1", "offset: '-1'"),
        ("tasks?format=csv", "format: 'csv'"),
        ("tasks.jsonl?limit=1", "'limit'"),
        ("jobs?kind=regarde", "regarde is not one of"),
        ("screenings/{screening}/candidates?flag=private", "flag: 'private'"),
    ],
)
def test_a_mistyped_filter_is_named(world, api_as, query, named):
    reply = api_as("admin").get(f"/api/v1/{query.format(**world)}")
    assert (reply.status_code, reply.json()["code"]) == (400, "invalid")
    assert named in reply.json()["detail"]


def test_blank_filters_are_no_filters(world, api_as):
    api = api_as("admin")
    blank = api.get("/api/v1/tasks?status=&q=&limit=&format=json")
    assert blank.json()["results"] == api.get("/api/v1/tasks").json()["results"] != []


def test_a_mistyped_option_does_not_fall_back_to_its_default(world, api_as):
    api, before = api_as("admin"), Release.objects.count()
    reply = api.post("/api/v1/releases", {"pin_cutoff": True})
    assert "Did you mean pin_cutoffs?" in reply.json()["detail"]
    assert Release.objects.count() == before

    stale = {"action": "reopen", "tasks": [{"id": world["task"], "verison": 7}]}
    assert "'tasks.0.verison'" in api.post("/api/v1/bulk-actions", stale).json()["detail"]
