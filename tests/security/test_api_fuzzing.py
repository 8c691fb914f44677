"""Schemathesis against a server of our own, through the OpenAPI description that it serves."""

import os
import re

import pytest
import schemathesis
from django.core.management import call_command
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.core.failures import FailureGroup
from schemathesis.specs.openapi import checks

from adr_site.accounts.models import Token, User
from tests.support.accounts import token_for
from tests.support.agents import BareSession

# Raise it for a longer search.
EXAMPLES = int(os.environ.get("ADR_TEST_API_EXAMPLES", "12"))
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
# Made-up ids would seldom get past a 404, so most cases take the world's.
FROM_THE_WORLD = {
    "key": "task",
    "task": "task",
    "task_id": "task",
    "criterion_id": "criterion",
    "set_id": "labels",
    "uid": "episode",
    "import_id": "screening",
    "id": "run",
    "other": "other_run",
    "run_id": "planned",
    "sid": "session",
    "upload_id": "upload",
    "flag_id": "flag",
    "job_id": "job",
    "user_id": "person",
    "invitation_id": "invitation",
    "prefix": "token",
}
# Each part starts from a fresh world. The last takes whatever the others leave.
PARTS = ["review", "label-sets|audit", "runs|episodes|agent-runs", "task|releases|sessions"]
PARTS.append(f"(?!{'|'.join(PARTS)})")


def test_the_description_is_valid_and_gives_no_warning(tmp_path):
    out = tmp_path / "openapi.yaml"
    flags = ["--validate", "--fail-on-warn", "--urlconf", "adr_site.api.reference"]
    call_command("spectacular", *flags, "--file", out)
    assert "/api/v1/review/next" in out.read_text()
    assert not re.search(r"oneOf:\s+- {}", out.read_text())


@pytest.fixture(scope="module")
def server_variables():
    return {"ADR_WEB_ARCHIVE": "local", "ADR_JUDGE_MODEL": "offline"}


def real_values(path, world):
    values = {name: world[kind] for name, kind in FROM_THE_WORLD.items()}
    names = {
        "environments": "anotherdeepresearch",
        "sessions": "web_search",
        "gaia2": world["split"],
    }
    name = names.get(path.split("/")[3], world["release"])
    values |= {"set_id": world["blind"]} if "/items/" in path else {}
    return values | {"name": name, "number": 1, "index": 0, "extension": "jsonl"}


def failures_of(operation, values, send):
    failures = {}
    cases = st.one_of(operation.as_strategy(generation_mode=mode) for mode in GenerationMode)

    @settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=HealthCheck)
    @given(cases, st.integers(0, 3))
    def explore(case, dice):
        for given_values in (case.path_parameters, case.body) if dice < 3 else ():
            if isinstance(given_values, dict):
                real = given_values.keys() & values
                given_values.update({name: values[name] for name in real})
        try:
            send(case)
        except FailureGroup as group:
            failures[group.exceptions[0].title] = f"{operation.label}\n{group.message}"

    explore()
    return list(failures.values())


@pytest.mark.slow
@pytest.mark.timeout(60 * EXAMPLES)
@pytest.mark.parametrize("part", PARTS)
def test_no_request_breaks_the_server_or_its_description(server, world, part):
    headers = {"X-API-Key": token_for("admin")}
    world = {name: value if isinstance(value, int) else str(value) for name, value in world.items()}
    world["session"] = BareSession(server, headers["X-API-Key"]).create().sid
    schema = schemathesis.openapi.from_url(f"{server.url}/api/v1/schema", headers=headers)
    operations = [result.ok() for result in schema.get_all_operations()]
    operations = [one for one in operations if re.match(f"/api/v1/(?:{part})", one.path)]
    assert len(operations) > 10

    def send(case):
        # A request may well have taken away the access that the next one needs.
        User.objects.filter(username="test-admin").update(role="admin", is_active=True)
        Token.objects.update(revoked_at=None)
        case.call_and_validate(headers=headers, checks=CHECKS, timeout=120)

    failures = []
    # What deletes comes last, so that the rest has something to work on.
    for operation in sorted(operations, key=lambda one: (one.method == "delete", one.method)):
        failures += failures_of(operation, real_values(operation.path, world), send)
    assert not failures, "\n\n".join([*failures, server.output[-20_000:]])
