from datetime import UTC, datetime

import pytest

from pipeline.exports.chatgpt.conversation import read_conversation
from pipeline.exports.chatgpt.fields import moment
from pipeline.exports.chatgpt.messages import ATTACHMENT_NOTE
from pipeline.exports.chatgpt.results import Skip
from tests.support.chatgpt import (
    ANSWER,
    PAGE,
    QUESTION,
    START,
    assistant,
    call,
    chat,
    marker,
    only,
    read,
    results,
    search_chat,
    searched,
    slim,
    tool,
    user,
)

OTHER = "https://rivers.example/ost"
CITATION = [{"start_ix": 1, "end_ix": 2, "metadata": {"type": "webpage", "url": PAGE}}]


def thoughts(summary):
    return assistant(content={"content_type": "thoughts", "thoughts": [{"summary": summary}]})


def test_the_public_sample_gives_its_two_candidates(real_data):
    (nova, seoul), skipped = read(real_data / "chatgpt")
    assert skipped == {Skip.NO_WEB: 3}
    assert "Amazon Bedrock Nova" in nova.question
    assert "- **Amazon Nova Micro**: A text-only model" in nova.reference_answer
    assert nova.reference_answer.isascii()
    assert "turn0" not in nova.reference_answer
    assert len(nova.sources) == 3
    assert not any("utm_source" in url for url in nova.sources)
    assert seoul.reference_answer.endswith("a comfortable time to explore the city.")
    assert seoul.sources[0] == "https://weather-and-climate.com/Seoul-October-averages"
    assert str(seoul.asked_at.date()) == "2024-09-30"


WEB_USE = {
    "browser": (
        [
            call("browser", 'search("kessel")'),
            assistant(f"{ANSWER}【6†source】", citations=CITATION),
        ],
        [PAGE],
    ),
    "page read but not cited": (
        [tool("browser", content={"content_type": "tether_quote", "url": PAGE}), assistant()],
        [PAGE],
    ),
    "call alone": ([call("web", 'search("kessel")'), tool("web"), assistant()], []),
    "web.run call": ([call("web.run", '{"search_query": [{"q": "kessel"}]}'), assistant()], []),
    "results on the tool": (
        [
            tool("web.run", search_result_groups=results(OTHER, PAGE)),
            assistant(ANSWER + marker("cite", "turn0search1")),
        ],
        [PAGE],
    ),
    "results but no citation": (
        [assistant(search_result_groups=results(PAGE, OTHER))],
        [PAGE, OTHER],
    ),
    "marker alone": ([assistant(ANSWER + marker("cite", "turn2view0"))], []),
    "bracket alone": ([assistant(f"{ANSWER}【3:0†source】")], []),
    "thoughts": ([thoughts("Searched 4 websites"), assistant()], []),
    "tags": (
        [
            assistant(
                f'{ANSWER}<Cite refs={{["turn123view0"]}}/>', search_result_groups=results(PAGE)
            )
        ],
        [PAGE],
    ),
}


@pytest.mark.parametrize(("replies", "sources"), WEB_USE.values(), ids=WEB_USE)
def test_each_eras_evidence_of_the_web_gives_a_candidate(replies, sources):
    content = only(chat(user(), *replies))
    assert (content.task_type, content.question) == ("search", QUESTION)
    assert (content.reference_answer, list(content.sources)) == (ANSWER, sources)
    assert content.asked_at == datetime.fromtimestamp(START, UTC)


FALSE_SIGNALS = {
    "empty lists": [assistant(citations=[], content_references=[], search_result_groups=[])],
    "safe urls": [assistant(safe_urls=[PAGE])],
    "a link from memory": [assistant(f"See [the page]({PAGE}).")],
    "arithmetic": [
        call("web.run", '{"calculator": [{"expression": "2+2"}], "search_query": []}'),
        tool("web.run", "4"),
        assistant("4" + marker("cite", "turn0calculator0")),
    ],
    "a widget": [assistant(content_references=[{"type": "client_defined_widget", "url": PAGE}])],
    "an upload": [
        call("myfiles_browser", 'search("kessel")'),
        tool("myfiles_browser", content={"content_type": "tether_quote", "url": "file-1"}),
        assistant(f"{ANSWER}【3:0†source】"),
    ],
    "a cited file": [assistant(f"{ANSWER}【3†a】", citations=[{"metadata": {"type": "file"}}])],
    "a file marker": [assistant(ANSWER + marker("filecite", "turn0file0"))],
    "other thoughts": [thoughts("Considering the bridge"), assistant()],
    "a later turn": [assistant(), user("Look it up."), searched()],
}


@pytest.mark.parametrize("replies", FALSE_SIGNALS.values(), ids=FALSE_SIGNALS)
def test_false_signals_give_no_candidate(replies):
    assert only(chat(user(system_hints=["search"]), *replies)) is Skip.NO_WEB


def test_sources_are_trimmed_and_only_public_pages():
    urls = [
        f"{PAGE}?utm_source=chatgpt.com",
        f"{PAGE}#:~:text=opened",
        "javascript:alert(1)",
        "https://files.oaiusercontent.com/file-1?sig=account",
        f"{PAGE}?utm_source=chatgpt.com&lang=de#history",
    ]
    items = [{"url": url} for url in urls] + [{"supporting_websites": [{"url": OTHER}]}]
    answer = assistant(content_references=[{"type": "grouped_webpages", "items": items}])
    assert only(chat(user(), answer)).sources == (PAGE, f"{PAGE}?lang=de#history", OTHER)


def test_a_later_turns_results_are_not_taken_for_the_first():
    later = assistant(marker("cite", "turn0search0"), search_result_groups=results(OTHER))
    assert only(chat(user(), searched(), user("More?"), later)).sources == (PAGE,)


def test_the_answer_is_the_last_thing_said_to_the_user():
    replies = [assistant(""), assistant("Let me look."), call("web", 'search("k")'), searched()]
    hidden = assistant("Hidden.", is_visually_hidden_from_conversation=True)
    assert (
        only(chat(user(), *replies, hidden, call("bio", "Likes bridges"))).reference_answer
        == ANSWER
    )


def test_an_answer_in_a_canvas_is_kept():
    document = call("canmore.create_textdoc", '{"name": "n", "content": "Opened in 1931."}')
    answer = only(chat(user(), document, searched("I wrote it up."))).reference_answer
    assert answer == "Opened in 1931.\n\nI wrote it up."


@pytest.mark.parametrize(
    "replies",
    [
        [],
        [assistant("Let me look."), call("web", 'search("k")')],
        [call("web", 'search("k")'), assistant("Still looking.") | {"channel": "commentary"}],
        [searched("The Kessel br", finish_details={"type": "interrupted"})],
        [searched("")],
    ],
)
def test_an_unfinished_answer_is_no_reference(replies):
    assert only(chat(user(), *replies)) is Skip.NO_ANSWER


def test_a_question_says_that_it_had_an_upload_but_not_which():
    upload = {"attachments": [{"name": "payslip.pdf"}]}
    assert only(chat(user(**upload), searched())).question == f"{QUESTION}\n\n{ATTACHMENT_NOTE}"
    assert only(chat(user("", **upload), searched())) is Skip.NO_QUESTION


def test_a_spoken_question_is_read():
    parts = [{"content_type": "audio_transcription", "text": QUESTION}, {"content_type": "audio"}]
    spoken = user(content={"content_type": "multimodal_text", "parts": parts})
    assert only(chat(spoken, searched())).question == QUESTION


def test_text_that_no_database_could_store_is_mended():
    assert only(search_chat(answer="a\ud83d b\x00")).reference_answer == "a\ufffd b\ufffd"


def regenerated(seconds_later):
    conversation = search_chat()
    other = searched("Another answer.") | {"create_time": START + 60 + seconds_later}
    conversation["mapping"]["other"] = {"parent": "m0", "message": other}
    return conversation


def test_the_branch_that_the_user_chose_wins_over_a_newer_one():
    assert only(regenerated(500)).reference_answer == ANSWER


@pytest.mark.parametrize("current", ["gone", None, ["m1"]])
def test_the_newest_leaf_stands_in_for_a_lost_current_node(current):
    assert only(regenerated(500) | {"current_node": current}).reference_answer == "Another answer."
    assert only(regenerated(-5) | {"current_node": current}).reference_answer == ANSWER


def test_a_missing_root_does_no_harm():
    conversation = search_chat()
    del conversation["mapping"]["root"]
    assert only(conversation).question == QUESTION


def test_a_gap_does_not_turn_a_follow_up_into_a_first_question():
    conversation = chat(
        user(), searched(), user("Thanks"), assistant(), user("And it?"), searched()
    )
    del conversation["mapping"]["m3"]
    assert only(conversation).question == QUESTION


def test_a_loop_is_a_broken_conversation():
    conversation = search_chat()
    conversation["mapping"]["m0"]["parent"] = "m1"
    assert only(conversation) is Skip.BROKEN


def test_an_id_outlasts_the_format_and_the_answer_and_hides_the_conversation():
    def key(conversation):
        return read_conversation(conversation)[0].key

    longer = chat(user(), searched("A new answer."), user("Thanks"), assistant())
    assert (
        key(search_chat()) == key(slim(search_chat())) == key(longer) == "chatgpt-40cad4edfb7a0304"
    )
    assert key(search_chat(2, QUESTION)) != key(search_chat())


@pytest.mark.parametrize("written", [1733294339.5, "1733294339.5", "2024-12-04T06:38:59.5Z"])
def test_a_time_is_the_same_as_a_number_or_as_text(written):
    assert moment(written) == datetime(2024, 12, 4, 6, 38, 59, 500_000, UTC)
