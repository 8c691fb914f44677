"""A stand-in for backsearch. It ignores the cutoff, so that our own guard is what gets tested."""

import pytest

from tests.support.scripted_server import Reply, ScriptedServer


def service_error(status, message="No.", **headers):
    body = {"result": False, "message": message, "errorCode": status}
    return Reply(body, status, {name.replace("_", "-"): value for name, value in headers.items()})


class FakeBacksearch(ScriptedServer):
    def reset(self):
        super().reset()
        self.hits = [{"title": "Kessel", "url": "https://news.example/kessel", "snippet": "1931"}]
        self.pages = {"https://news.example/kessel": {"text": "The bridge opened in 1931."}}
        self.blocked = {"blocked.example"}
        # As of an earlier day, it has nothing.
        self.begins = "0001-01-01"

    @property
    def variables(self):
        return {
            "OPENREWARD_WEB_SEARCH_URL": f"{self.url}/search",
            "OPENREWARD_WEB_FETCH_URL": f"{self.url}/fetch",
            "OPENREWARD_WEB_DOMAIN_INFO_URL": f"{self.url}/policy/domain_info",
        }

    def bodies(self, path):
        return [request.json for request in self.requests if request.path == path]

    def respond(self, request):
        if request.path == "/search":
            return Reply({"hits": self.hits if request.json["as_of"] >= self.begins else []})
        if request.path == "/policy/domain_info":
            return Reply({"can_fetch": request.query["domain"] not in self.blocked})
        url = request.json["url"]
        return Reply({"url": url, **self.pages[url]}) if url in self.pages else service_error(404)


@pytest.fixture(scope="session")
def backsearch_stand_in():
    server = FakeBacksearch()
    yield server
    server.close()


@pytest.fixture
def fake_backsearch(backsearch_stand_in, settings):
    backsearch_stand_in.reset()
    for name, value in backsearch_stand_in.variables.items():
        setattr(settings, name, value)
    return backsearch_stand_in
