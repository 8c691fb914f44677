from hypothesis import given
from hypothesis import strategies as st

from review.editor.edits import CLASH, ORDER, assemble, differences

BASE = {
    "task_type": "search",
    "question": "Why?",
    "rubric": [{"id": f"c{n}", "criterion": f"Fact {n}", "points": n} for n in range(1, 6)],
}


@st.composite
def edits(draw):
    kept = draw(st.lists(st.sampled_from(BASE["rubric"]), unique_by=lambda item: item["id"]))
    changes = st.sampled_from([{}, {}, {"points": 9}, {"points": -1}, {"criterion": "Reworded"}])
    rubric = [item | draw(changes) for item in kept]
    for wording in draw(st.lists(st.sampled_from(["New", "Newer"]), max_size=3)):
        new = {"id": "", "criterion": wording, "points": 1}
        rubric.insert(draw(st.integers(0, len(rubric))), new)
    return BASE | {"question": draw(st.sampled_from(["Why?", "How?"])), "rubric": rubric}


def merged(*sides):
    return assemble(BASE, sides, {one.part: one.combined for one in differences(BASE, sides)})


@given(edits())
def test_merging_with_someone_who_changed_nothing_gives_the_edits(mine):
    assert merged(mine, BASE) == merged(BASE, mine) == mine


@given(edits())
def test_the_same_edits_have_no_differences(mine):
    assert differences(BASE, [mine, mine]) == []
    assert merged(mine, mine) == mine


@given(edits(), edits(), st.integers(0, 1))
def test_taking_one_side_every_time_gives_that_sides_criteria(one, other, side):
    sides = [one, other]
    chosen = {found.part: found.values[side] for found in differences(BASE, sides)}
    result = assemble(BASE, sides, chosen)
    assert result["question"] == sides[side]["question"]
    assert sorted(map(str, result["rubric"])) == sorted(map(str, sides[side]["rubric"]))


def test_two_different_orders_clash():
    a, b, c, d, e = BASE["rubric"]
    sides = [BASE | {"rubric": [b, a, c, d, e]}, BASE | {"rubric": [a, b, c, e, d]}]
    [found] = differences(BASE, sides)
    assert (found.part, found.combined) == (ORDER, CLASH)
    assert assemble(BASE, sides, {ORDER: found.values[1]}) == sides[1]


def test_a_deletion_clashes_with_an_edit_of_the_same_criterion():
    first, *rest = BASE["rubric"]
    sides = [BASE | {"rubric": rest}, BASE | {"rubric": [first | {"points": 2}, *rest]}]
    assert [found.combined for found in differences(BASE, sides)] == [CLASH]
