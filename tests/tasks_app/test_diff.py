from dataclasses import replace

from django.template.loader import render_to_string
from hypothesis import given
from hypothesis import strategies as st

from tasks_app.content import Content, Criterion
from tasks_app.diff import diff_contents, diff_rubrics, diff_words

A, B, C, D = (Criterion(f"States fact {name}", 1, name) for name in "abcd")
TEXTS = st.text("ab .\n1,語", max_size=30)
RUBRICS = st.lists(st.sampled_from([A, B, C, D]), unique=True)


def summary(before, after):
    return [(one.id, one.kind, one.moved) for one in diff_rubrics(before, after) if one.differs]


def test_a_reworded_phrase_is_one_change():
    pieces = diff_words("It opened in May 1931.", "It opened during June 1931.")
    assert [(piece.kind, piece.text) for piece in pieces] == [
        ("same", "It opened "),
        ("removed", "in May"),
        ("added", "during June"),
        ("same", " 1931."),
    ]


@given(TEXTS, TEXTS)
def test_the_pieces_spell_both_texts(before, after):
    pieces = diff_words(before, after)
    assert "".join(piece.text for piece in pieces if piece.kind != "added") == before
    assert "".join(piece.text for piece in pieces if piece.kind != "removed") == after


def test_each_kind_of_change_is_named_where_it_happened():
    assert summary([A, B, C], [replace(A, points=2), C, D]) == [
        ("a", "changed", False),
        ("b", "removed", False),
        ("d", "added", False),
    ]


def test_only_the_criterion_that_moved_is_called_moved():
    assert summary([A, B, C, D], [B, C, D, A]) == [("a", "same", True)]


def test_an_unsaved_criterion_is_paired_by_its_wording():
    assert summary([A, B], [replace(A, id=""), B]) == []


@given(RUBRICS, RUBRICS)
def test_every_criterion_appears_once(before, after):
    changes = diff_rubrics(before, after)
    assert [one.after for one in changes if one.after] == after
    assert sorted(one.before.id for one in changes if one.before) == sorted(c.id for c in before)
    assert bool(summary(before, after)) == (before != after)


def test_the_template_shows_only_differences_and_keeps_markup_as_text():
    before = Content("search", "Who?", (A, B))
    after = Content("research", "Who <b>?", (replace(A, points=2.5), B))
    html = render_to_string("tasks/diff.html", {"diff": diff_contents(before, after)})
    assert "<del>search</del><ins>research</ins>" in html
    assert "<ins> &lt;b&gt;</ins>" in html
    assert "<ins>+2.5</ins>" in html
    assert "1 criterion unchanged" in html
    assert "fact b" not in html
    assert not diff_contents(before, before)


def test_a_long_field_is_shown_only_around_its_changes():
    text = "Start. " + "filler " * 99 + "in 1931 " + "filler " * 99 + "End."
    diff = diff_contents(Content("search", text), Content("search", text.replace("31", "32")))
    html = render_to_string("tasks/diff.html", {"diff": diff})
    assert "filler in <del>1931</del><ins>1932</ins> filler" in html
    assert (html.count("[…]"), "Start" in html, "End" in html) == (2, False, False)
