import html
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adr_site.web.markdown import render_markdown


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


def shown(text):
    markup = re.sub(r'<li value="(\d+)"', r"\1. <li", render_markdown(text))
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", markup)).split())


@pytest.mark.parametrize(
    ("text", "seen"),
    [
        ('[1]: https://a.example "In 1912"', '[1]: https://a.example "In 1912"'),
        ("[//]: # (In 1912.)", "[//]: # (In 1912.)"),
        ('[It](https://a.example/in-1912 "A storm")', "It https://a.example/in-1912 A storm"),
        ("[](<In 1912>)", "In 1912"),
        ("<!-- In 1912 -->", "<!-- In 1912 -->"),
        ("| Year |\n|---|\n| 1850 | 1912 |", "| Year | |---| | 1850 | 1912 |"),
        ("```it stopped in 1912\nx\n```", "it stopped in 1912x"),
        ("1. Built\n1912. Stopped", "1. Built 1912. Stopped"),
        (f"{'>' * 30} In 1912", f"{'>' * 30} In 1912"),
        ("So 2*3*4, (a+b)*c*(d) and x**2 + y**2.", "So 2*3*4, (a+b)*c*(d) and x**2 + y**2."),
        ("No.\U000e0031\U000e0039\U000e0031\U000e0032", "No.⟦invisible: 1912⟧"),
    ],
)
def test_people_see_what_the_judge_reads(text, seen):
    assert shown(text) == seen


def test_ordinary_markdown_is_still_formatted():
    markup = render_markdown("# A\n\n**B**, *c* and 中**文**字\n\n| D |\n|---|\n| e \\| f |\n\n- g")
    tags = re.findall(r"<(\w+)", markup)
    assert " ".join(tags) == "h1 p strong em strong table thead tr th tbody tr td ul li"


SYNTAX = [*"[]()<>|*_`\"'\\!#:&;~= \n", "\n\n", "```", "|---|\n", "- ", "> ", "](", "]: ", "    "]


@settings(max_examples=500)
@given(st.lists(st.sampled_from([*SYNTAX, *["word"] * 8, "https://a.example/"]), max_size=25))
def test_no_word_is_ever_hidden(pieces):
    assert shown("".join(pieces)).count("word") == pieces.count("word")
