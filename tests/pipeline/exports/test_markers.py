import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.exports.chatgpt.markers import strip_markers
from tests.support.chatgpt import marker

CITE = marker("cite", "turn0search3")
TAG = '<Cite refs={["turn1view0","turn1view1"]}/>'
MARKERS = [
    CITE,
    TAG,
    "【6†source】",
    "【3:0†a.pdf】",
    "【23†L44-L50】",
    marker("genui", '{"a": 1}'),
]


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        (f"It opened {CITE}.", "It opened."),
        (f"It opened. {CITE}{CITE} It stands.", "It opened. It stands."),
        (f"It opened.{CITE}It stands.", "It opened. It stands."),
        (f"It opened ({CITE}, {CITE}).", "It opened."),
        (f"| 1931 {CITE} | steel |", "| 1931 | steel |"),
        (f"One.\n\n{marker('i', 'turn0image1')}\n\nTwo.", "One.\n\nTwo."),
        (f"- One\n  {CITE} two", "- One\n  two"),
        ("\ue203It opened.\ue204 \ue203It stands.\ue204", "It opened. It stands."),
        (f"😀😀 {CITE} 😀", "😀😀 😀"),
        ("【注意】桥已开通【1†source】。", "【注意】桥已开通。"),
        (f"桥已开通{CITE}至今", "桥已开通至今"),
        ("Buy " + marker("product_entity", '["turn0product1", "Zed 9"]') + ".", "Buy Zed 9."),
        (f"See {marker('url', 'the archive', 'turn0search1')}.", "See the archive."),
        (f"It {marker('entity', 'not json')} opened.", "It opened."),
        ("It opened \ue200cite\ue202turn0sea and stands.", "It opened and stands."),
        ("It opened. citeturn0search1turn0news2", "It opened."),
        ("It opened&#8203;:contentReference[oaicite:0]{index=0}.", "It opened."),
        ("[a](https://a.example/?utm_source=chatgpt.com)", "[a](https://a.example/)"),
        (':::writing{variant="email" id="1"}\nDear all\n:::\nDone.', "Dear all\nDone."),
        (f'<Entity category="city" value="Kessel"/> is old {TAG}.', "Kessel is old."),
        (
            '<box gap={2}>\n    <row>\n      <icon name="a"/><text>Opened</text><text>1931</text>\n'
            "    </row>\n</box>\nSo it is old.",
            "Opened 1931\n\nSo it is old.",
        ),
        (
            f"Use `<text>`{TAG}:\n```\n  <text>a</text>\n```",
            "Use `<text>`:\n```\n  <text>a</text>\n```",
        ),
        ("An SVG has a <text> element, and a < b.", "An SVG has a <text> element, and a < b."),
    ],
)
def test_markup_goes_and_the_sentence_stays_whole(text, clean):
    assert strip_markers(text) == clean


WORDS = st.text(st.characters(categories=["L", "N", "So"]), min_size=1, max_size=8)


@given(st.lists(st.tuples(WORDS, st.lists(st.sampled_from([*MARKERS, f" {CITE}"]), max_size=3))))
def test_markers_after_any_words_leave_just_the_words(pieces):
    text = " ".join(word + "".join(markers) for word, markers in pieces)
    assert strip_markers(text) == " ".join(word for word, _ in pieces)


@given(st.text(st.characters(exclude_categories=["Co"], exclude_characters="†<")))
def test_text_with_no_markers_is_unchanged(text):
    assert strip_markers(text) == text.strip()


@given(st.lists(st.sampled_from([*MARKERS, *"\ue200\ue201\ue202\ue203\ue20f \n(),`a", "<box"])))
def test_no_invisible_character_survives_any_jumble(pieces):
    assert not any("\ue200" <= letter <= "\ue20f" for letter in strip_markers("".join(pieces)))
