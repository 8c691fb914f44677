import pytest

from adr_site.web.template_filters import gist


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("## Context\n\nWhich **bridge** is oldest?", "Context Which bridge is oldest?"),
        ("Is 2**3 less than 3**2?", "Is 2**3 less than 3**2?"),
        ("What is #1 in C#?", "What is #1 in C#?"),
        ("**" + "long " * 20 + "end**", "long " * 7 + "long…"),
    ],
)
def test_a_gist_loses_markdowns_marks_and_nothing_else(text, shown):
    assert gist(text, 40) == shown
