import re

import httpx

from adr_site.config import contents_digest


def test_a_pages_styles_may_be_kept_by_the_browser(server):
    path = re.search(r'/static/[^"]+\.css', httpx.get(f"{server.url}/sign-in/", timeout=60).text)[0]
    reply = httpx.get(server.url + path, timeout=60).raise_for_status()
    assert "max-age=86400" in reply.headers["Cache-Control"]


def test_their_address_changes_with_any_of_them(tmp_path):
    (tmp_path / "page.js").write_text("old")
    before = contents_digest(tmp_path, "1")
    (tmp_path / "page.js").write_text("new")
    assert len({before, contents_digest(tmp_path, "1"), contents_digest(tmp_path, "2")}) == 3
