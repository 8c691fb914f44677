import pytest
from hypothesis import given
from hypothesis import strategies as st

from grading.core.reasoning import split_reasoning


@pytest.mark.parametrize(
    ("text", "reasoning", "answer"),
    [
        ("<think>Perhaps 1974.</think>I do not know.", "Perhaps 1974.", "I do not know."),
        ("Perhaps 1974.\n</think>\n\nI do not know.", "Perhaps 1974.", "I do not know."),
        ("\n<thinking>1974?</thinking>\nNo idea.", "1974?", "No idea."),
        ("[THINK]1974?[/THINK]No idea.", "1974?", "No idea."),
        ("<think>1961?</think>1974?</think>No idea.", "1961?\n\n1974?", "No idea."),
        ("<think>It may be 1974, or", "It may be 1974, or", ""),
        ("<think></think>In 1974.", "", "In 1974."),
        ("No idea. <think>1974?</think>", "1974?", "No idea."),
        ("<think>1961?</think>No idea.\n<think>1974, or", "1961?\n\n1974, or", "No idea."),
        ("<think>A ` mark.</think>Use `x`.", "A ` mark.", "Use `x`."),
        ("```\nprint(1974)\n</think>\nNo idea.", "```\nprint(1974)", "No idea."),
        ("<think>Hm.</think>It ends at `</think>`.", "Hm.", "It ends at `</think>`."),
        ("1974? I use <think> tags.\n</think>No idea.", "1974? I use \n\n tags.", "No idea."),
        ("<think>Hm.</think>Use <think> and </think>.", "Hm.", "Use <think> and </think>."),
        ("In <think> tags?</think>**No** idea.", "In \n\n tags?", "**No** idea."),
        ("<think> maybe 1974 </think> no idea", "maybe 1974", "no idea"),
        ("maybe 1974 </think> no idea", "maybe 1974", "no idea"),
    ],
)
def test_reasoning_is_taken_out(text, reasoning, answer):
    assert split_reasoning(text) == (reasoning, answer)


@pytest.mark.parametrize(
    "text",
    [
        "  In 1974.\n",
        "The model writes `<think>` and then `</think>` before it answers.",
        "`<think>x</think>` is the form.",
        "Write ``a ` and </think>`` there.",
        "Like this:\n\n```xml\n<think>\nHm.\n</think>\n```\n\nThat is all.",
        "- Like this:\n  ~~~\n  </think>\n  ~~~",
        "Like this:\n\n    <think>\n    Hm.\n    </think>\n\nThat is all.",
        "The <think> tag opens it.",
        "R1 has <think> and </think> tags.\n\nIt is from 2025.\n\nQwen has <think></think> too.",
        'It writes "<think>...</think>" first, or **<think>** and **</think>**.',
    ],
)
def test_an_answer_that_only_quotes_the_tag_stays_whole(text):
    assert split_reasoning(text) == ("", text)


prose = st.lists(st.sampled_from(["word ", "1974.", "*", "\n", "`x` "])).map("".join)


@given(st.sampled_from(["<think>", ""]), prose, prose)
def test_nothing_is_lost_and_nothing_crosses_over(opening, thought, answer):
    parts = split_reasoning(f"{opening}x{thought}x</think>{answer}")
    assert parts == (f"x{thought}x", answer.strip())
