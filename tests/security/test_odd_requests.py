"""The values that break servers, in each place of each address and form, one place at a time.

Random requests are mostly refused for some other reason before such a value is reached.
"""

import re
from html.parser import HTMLParser
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import pytest
from django.db import transaction

from tests.security import routes

pytestmark = pytest.mark.slow

# "²" is a digit that int() refuses, and no database takes the NUL or the large number.
ODD = ["", "\0", "²", "-1", "9" * 30, "1e999", "x" * 3000]
REST = [f"/api/v1/{path}" for path in routes.REST]
# Each of these signs the client in as someone else, or out.
PAGES = [path for path in routes.PAGES if not re.match("/(sign-|join|password|account)", path)]


class _Ways(HTMLParser):
    """The forms of a page, and its links that have a query, as (method, path, fields)."""

    def __init__(self, page, path):
        super().__init__()
        self.found, self._path, self._fields = [], path, {}
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        link = urlsplit(given.get("href") or given.get("hx-get") or "")
        if tag == "form":
            self._fields = {}
            action = urlsplit(given.get("action") or "").path or self._path
            self.found.append((given.get("method", "get").upper(), action, self._fields))
        elif tag in ("input", "select", "textarea", "button") and given.get("name"):
            self._last = given["name"]
            self._fields.setdefault(self._last, given.get("value") or "")
        elif tag == "option" and self._fields.get(getattr(self, "_last", None)) == "":
            self._fields[self._last] = given.get("value") or ""
        elif link.query and not link.scheme:
            self.found.append(("GET", link.path or self._path, dict(parse_qsl(link.query))))


@pytest.fixture
def send(pages_as, world):
    """Sends as the admin, and undoes it. `send.crashes` has one example of each error."""
    client = pages_as("admin")

    def request(method, path, fields=None):
        query = urlencode(fields or {})
        target, body = (f"{path}?{query}", "") if method == "GET" and query else (path, query)
        try:
            with transaction.atomic():
                reply = client.generic(method, target, body, "application/x-www-form-urlencoded")
                transaction.set_rollback(True)
        except Exception as error:
            request.crashes[path, repr(error)[:40]] = (
                f"{method} {path} {query[:200]}: {error!r:.200}"
            )
            return None
        return reply

    request.crashes = {}
    return request


def spoil_each_field(send, method, path, fields):
    for name in fields.keys() - {"csrfmiddlewaretoken"}:
        for value in ODD:
            send(method, path, fields | {name: value})


def test_in_each_part_of_a_path(send, world):
    for template in [*PAGES, *REST]:
        for name in re.findall(r"{(\w+)}", template):
            for value in ODD[1:]:
                path = template.format(**world | {name: quote(value)})
                send("GET", path)
                send("POST", path)
                send("DELETE", path)
    assert not send.crashes, "\n".join(send.crashes.values())


def test_in_each_query_of_the_api(send, world):
    described = send("GET", "/api/v1/schema").json()["paths"]
    tried = 0
    for path in (template.format(**world) for template in REST):
        for pattern, operations in described.items():
            if re.fullmatch(re.sub(r"{\w+}", "[^/]+", pattern), path):
                parameters = operations.get("get", {}).get("parameters", [])
                for name in (one["name"] for one in parameters if one["in"] == "query"):
                    spoil_each_field(send, "GET", path, {name: ""})
                    tried += 1
    assert tried > 40
    assert not send.crashes, "\n".join(send.crashes.values())


def test_in_each_form_and_query_of_the_pages(send, world):
    ways = {}
    for address in (template.format(**world) for template in PAGES):
        path = urlsplit(address).path
        page = send("GET", address)
        # A short list has no link to its next page.
        found = [*_Ways(page.text, path).found, ("GET", path, {"page": ""})]
        for method, target, fields in found if page.status_code == 200 else ():
            ways[method, target, frozenset(fields)] = fields
    assert len(ways) > 60
    for (method, path, _), fields in ways.items():
        if path != "/sign-out/":
            spoil_each_field(send, method, path, fields)
    assert not send.crashes, "\n".join(send.crashes.values())
