import httpx
import pytest

from tests.support.accounts import token_for

ADDRESS = "https://adr.test"


def test_the_deployment_checks_pass_under_an_https_address(installation):
    arguments = ("check", "--deploy", "--fail-level", "WARNING")
    assert "no issues" in installation.run(*arguments, ADR_PUBLIC_URL=ADDRESS).stdout


@pytest.mark.slow
def test_pages_are_kept_on_https_and_programs_may_still_call_directly(start_server):
    server = start_server(ADR_PUBLIC_URL=ADDRESS)
    with httpx.Client(base_url=server.url, timeout=60) as client:
        plain = client.get("/sign-in/?next=/", headers={"X-Forwarded-Proto": "http"})
        assert (plain.status_code, plain.headers["Location"]) == (301, f"{ADDRESS}/sign-in/?next=/")
        for headers in ({"X-Forwarded-Proto": "https"}, {}):
            page = client.get("/sign-in/", headers=headers)
            assert page.status_code == 200
            assert page.headers["Strict-Transport-Security"] == "max-age=604800"

        token_for("agent")
        people = client.get("/api/v1/people?limit=1", headers={"X-API-Key": token_for("admin")})
        assert people.json()["next"].startswith(server.url)
