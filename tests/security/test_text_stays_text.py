"""Text from pages, models and users is never taken for markup, a formula, a query or a header."""

import csv
import io
import re
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adr_site.accounts.users import create_user
from adr_site.files.reading import read_rows
from adr_site.files.writing import write_table
from adr_site.web.markdown import render_markdown
from tests.security import routes
from tests.security.world import MARKUP


class _Markup(HTMLParser):
    """What a browser would act on in a page."""

    def __init__(self, html):
        super().__init__()
        self.names, self.addresses = set(), set()
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.names |= {tag, *(name for name, _ in attributes)}
        self.addresses |= {value for name, value in attributes if name in ("href", "src", "action")}

    @property
    def has_ours(self):
        scripts = [address for address in self.addresses if address.lower().startswith("javas")]
        return bool("x-ran" in self.names or scripts)


def test_the_markup_would_be_noticed_in_any_place():
    places = ["{}", '<p title="{}">', "<p title='{}'>", "<script>{}</script>"]
    assert all(_Markup(place.format(MARKUP)).has_ours for place in places)


@pytest.mark.slow
def test_no_page_takes_stored_text_or_a_query_for_markup(world, pages_as):
    client, showing = pages_as("admin"), set()
    query = dict.fromkeys(["q", "next", "status", "judge", "run", "page", "model", "name"], MARKUP)
    for template in routes.PAGES:
        if template == "/sign-in/{link}/":
            continue  # It would sign someone else in.
        for parameters in (None, query):
            page = client.get(template.format(**world), parameters)
            if page.get("Content-Type", "").startswith("text/html"):
                assert not _Markup(page.text).has_ours, template
            else:
                assert page["X-Content-Type-Options"] == "nosniff", template
            if "x-ran" in page.text and not parameters:
                showing.add(template)
    assert {"/tasks/{task}/", "/episodes/{episode}/", "/people/", "/jobs/{job}/"} <= showing
    assert len(showing) > 20


def test_the_html_that_the_review_screen_is_sent_holds_none_either(world, api_as):
    for key in (world["task"], world["disputed"]):
        html = "".join(api_as("admin").get(f"/api/v1/review/{key}/task").data["html"].values())
        assert "x-ran" in html
        assert not _Markup(html).has_ours


_PIECES = [
    *(
        "[a](",
        "![a](",
        ")",
        "<",
        ">",
        "[a]: ",
        "[a]",
        "\n",
        " ",
        '"',
        "\\",
        "`",
        "&#x6a;",
        "&colon;",
    ),
    *("javascript:", "JaVa\tScript:", "data:text/html,", "vbscript:", "//a.example", "/people/"),
    *(
        "https://a.example",
        "mailto:a@a.example",
        "<img src=x onerror=x>",
        "<script>",
        "| a |\n|-|\n",
    ),
]


@given(st.lists(st.sampled_from(_PIECES), max_size=12).map("".join))
def test_markdown_links_only_to_the_web_and_loads_nothing(source):
    for text in (source, f"[a]({source})", f"<{source}>"):
        markup = _Markup(render_markdown(text))
        assert not markup.names & {"img", "script", "src", "onerror", "style"}
        assert all(a.lower().startswith(("http:", "https:", "mailto:")) for a in markup.addresses)


@pytest.mark.parametrize("route", ["tasks.csv", "label-sets/{labels}/export?extension=csv"])
def test_no_cell_of_a_download_is_a_formula_and_no_name_reaches_a_header(world, api_as, route):
    download = api_as("admin").get(f"/api/v1/{route.format(**world)}")
    cells = [cell for row in csv.reader(io.StringIO(download.text)) for cell in row]
    assert any(cell.startswith("'=question") for cell in cells)
    assert not [cell for cell in cells if cell.lstrip().startswith(("=", "+", "@"))]
    assert "x-ran" not in str(download.headers)


@given(st.text("=+-@'\" \t,;a1", min_size=1, max_size=6).filter(str.strip))
def test_a_cell_that_is_kept_from_running_reads_back_as_it_was(tmp_path, cell):
    with (tmp_path / "table.csv").open("wb") as file:
        write_table(file, [{"id": "1", "text": cell}], ["id", "text"])
    _, (_, written) = csv.reader(io.StringIO((tmp_path / "table.csv").read_text()))
    assert not written.lstrip().startswith(tuple("=+-@"))
    assert [row.values["text"] for row in read_rows(tmp_path / "table.csv")] == [cell]


@pytest.mark.parametrize(
    "noise", ['"', "'", "\\", "*", ":*", "(", "!", "&|", "^", "-", "%_", "\0", "{}"]
)
def test_no_search_takes_its_words_for_operators(world, api_as, noise):
    found = api_as("admin").get("/api/v1/tasks", {"q": f"{noise}disputed{noise}"})
    if noise == "\0":
        assert found.status_code == 400
    else:
        assert [task["id"] for task in found.data["results"]] == ["disputed"]


@pytest.mark.parametrize(
    "target", ["https://elsewhere.example/", "//elsewhere.example", "/\r\nX-Ran: 1"]
)
def test_signing_in_leads_nowhere_else_and_adds_no_header(db, client, settings, target):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    create_user("test-admin", "admin", "a long test password")
    form = {"username": "test-admin", "password": "a long test password", "next": target}
    reply = client.post("/sign-in/", form)
    assert re.fullmatch(r"/(?!/)\S*", reply["Location"])
    assert "X-Ran" not in reply
