import json

import pytest

from pipeline.exports.chatgpt.conversation import read_conversation
from pipeline.exports.chatgpt.results import Skip
from tests.support.chatgpt import (
    CONNECTOR_HINT,
    PAGE,
    QUESTION,
    REPORT,
    START,
    assistant,
    chat,
    clarifying,
    connector,
    kickoff,
    library,
    only,
    read,
    report,
    searched,
    slim,
    tool,
    user,
    widget_state,
    write_export,
)

REQUEST = "Survey tidal power."
FOLDED = f"{REQUEST}\n\nClarifying questions:\n\nWhich region?\n\nAnswers:\n\nEurope."
STEERED = f"{REQUEST}\n\nClarification:\n\nOnly Europe."
WAITING = widget_state("waiting_for_user_response_on_plan", text="")


def said(results):
    return [
        result
        if isinstance(result, Skip)
        else (result.content.question, result.content.reference_answer)
        for result in results
    ]


def test_a_kickoff_run_folds_its_dialogue_into_the_question():
    content = only(chat(*clarifying(), *kickoff(), report()))
    assert (content.task_type, content.question) == ("research", FOLDED)
    assert (content.reference_answer, content.sources) == (REPORT, (PAGE,))
    assert content.asked_at.timestamp() == START


def test_a_run_may_have_no_clarification_or_several():
    assert only(chat(*kickoff(REQUEST), report())).question == REQUEST
    twice = chat(
        *clarifying(), *clarifying("Europe.", "Name a decade."), *kickoff("1960s."), report()
    )
    assert (
        only(twice).question
        == f"{FOLDED}\n\nClarifying questions:\n\nName a decade.\n\nAnswers:\n\n1960s."
    )


@pytest.mark.parametrize("form", [dict, lambda full: slim(full, user_metadata=True)])
def test_what_was_said_before_and_while_waiting_is_left_out(form):
    before = [user("My cat is ill."), assistant("Since when?")]
    waiting = [user("Any news?"), assistant("Not yet.")]
    assert (
        only(form(chat(*before, *clarifying(), *kickoff(), *waiting, report()))).question == FOLDED
    )


@pytest.mark.parametrize("user_metadata", [True, False])
def test_a_kickoff_run_in_a_slim_export_is_the_same_candidate(user_metadata):
    full = chat(*clarifying(), *kickoff(), report())
    assert read_conversation(slim(full, user_metadata=user_metadata)) == read_conversation(full)


def test_reports_find_their_runs_by_task_id():
    runs = [*kickoff("Tides?", "deepresch_1"), *kickoff("Wind?", "deepresch_2")]
    runs += kickoff("Coal?", "deepresch_3")
    reports = [report("On wind.", "deepresch_2"), report("On tides.", "deepresch_1")]
    assert said(read_conversation(chat(*runs, *reports))) == [
        ("Tides?", "On tides."),
        ("Wind?", "On wind."),
        Skip.UNFINISHED_RESEARCH,
    ]


def test_a_second_run_takes_nothing_from_the_first():
    second = [
        *clarifying("Now wind."),
        *kickoff("Asia.", "deepresch_2"),
        report("W.", "deepresch_2"),
    ]
    full = chat(*clarifying(), *kickoff(), report(), *second)
    wind = FOLDED.replace(REQUEST, "Now wind.").replace("Europe", "Asia")
    for conversation in (full, slim(full), slim(full, user_metadata=True)):
        assert said(read_conversation(conversation)) == [(FOLDED, REPORT), (wind, "W.")]


@pytest.mark.parametrize(
    "messages",
    [
        clarifying(),
        [*clarifying(), *kickoff()],
        [user(system_hints=["research"]), searched()],
        connector(REQUEST, WAITING),
        connector(REQUEST, widget_state("completed", text="")),
        *(
            connector(REQUEST, widget_state(status))
            for status in ("researching", "user_stopped", "failed")
        ),
    ],
)
def test_an_unfinished_run_is_counted_and_is_not_a_search(messages):
    assert only(chat(*messages)) is Skip.UNFINISHED_RESEARCH


@pytest.mark.parametrize("fields", [{"async_task_id": "imagegen_1"}, {"async_task_title": "A cat"}])
def test_a_generated_image_is_not_a_report(fields):
    result = assistant("Here is your cat.", is_async_task_result_message=True, **fields)
    assert only(chat(user("Draw a cat."), result)) is Skip.NO_WEB


def test_a_search_before_a_run_is_a_candidate_of_its_own():
    results = read_conversation(chat(user(), searched(), *clarifying(), *kickoff(), report()))
    assert [result.content.question for result in results] == [QUESTION, FOLDED]


def test_a_connector_run_folds_in_its_steer_and_is_found_once():
    echo = tool("api_tool.widget_state", f"The widget's state is: {json.dumps(widget_state())}")
    steer = connector("Only Europe.", widget_state(), "steer")
    content = only(chat(*connector(REQUEST, WAITING), *steer, user("Thanks"), echo))
    assert (content.question, content.reference_answer) == (STEERED, REPORT)
    assert content.sources == (PAGE,)
    assert "SECRET-ACCOUNT" not in repr(content)


def test_a_report_that_is_only_in_the_hidden_state_is_found():
    echo = tool("api_tool.widget_state", f"The widget's state is: {json.dumps(widget_state())}")
    content = only(chat(*connector(REQUEST, WAITING), user("Is it done?"), echo))
    assert (content.question, content.reference_answer) == (REQUEST, REPORT)


@pytest.mark.parametrize("user_metadata", [True, False])
def test_a_report_in_the_library_joins_its_conversation(tmp_path, user_metadata):
    steer = connector("Only Europe.", widget_state(), "steer")
    full = chat(*connector(REQUEST, WAITING), *steer, user("Thanks"), assistant("Welcome."))
    files = library(("chat-1", widget_state(create_time=START + 400)))
    path = write_export(tmp_path, slim(full, user_metadata=user_metadata), **files)
    assert read(path) == ([only(full)], {})
    assert only(full).question == STEERED


def test_a_report_in_both_the_widget_and_the_library_counts_once(tmp_path):
    full = chat(*connector(REQUEST, widget_state()))
    path = write_export(tmp_path, full, **library(("chat-1", widget_state())))
    assert read(path) == ([only(full)], {})


@pytest.mark.parametrize("dated", [True, False])
def test_several_filed_reports_each_follow_their_own_request(tmp_path, dated):
    conversation = chat(*(user(words, system_hints=[CONNECTOR_HINT]) for words in ("A?", "B?")))
    states = [
        widget_state(text=text, create_time=START + seconds if dated else None)
        for text, seconds in (("On A.", 30), ("On B.", 90))
    ]
    files = library(*(("chat-1", state) for state in (states[::-1] if dated else states)))
    found, _ = read(write_export(tmp_path, slim(conversation, user_metadata=True), **files))
    assert [(item.question, item.reference_answer) for item in found] == [
        ("A?", "On A."),
        ("B?", "On B."),
    ]


def test_orphaned_missing_and_unfinished_reports_are_counted(tmp_path):
    chats = [slim(chat(user(REQUEST), id_=name)) for name in ("a", "b", "c")]
    files = library(
        ("deleted chat", widget_state()),
        ("a", None),
        ("b", widget_state("failed")),
        ("c", widget_state(create_time=START - 500)),
    )
    assert read(write_export(tmp_path, *chats, **files)) == (
        [],
        {Skip.ORPHAN_REPORT: 2, Skip.MISSING_REPORT: 1, Skip.UNFINISHED_RESEARCH: 1},
    )
