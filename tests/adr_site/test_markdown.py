import re

import pytest

from adr_site.markdown import render_markdown


@pytest.mark.parametrize(
    ("text", "links"),
    [
        ("See https://a.example/x.", ["https://a.example/x"]),
        ("Plain.\n\n| A |\n|---|\n| (HTTP://a.example) |", ["HTTP://a.example"]),
        ("Write to MAILTO:desk@a.example", ["MAILTO:desk@a.example"]),
        ("Run setup.py, or ask desk@a.example", []),
    ],
)
def test_only_an_address_with_its_scheme_becomes_a_link(text, links):
    assert re.findall(r'href="([^"]+)"', render_markdown(text)) == links
