import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tasks_app.content import Content, Criterion, content_from_record
from tasks_app.flags.findings import find_time_phrases, find_upload_phrases, findings_in
from tasks_app.flags.personal import find_personal_data
from tests.support.draco import draco_reports, draco_tasks

# Put together here, so that no scanner takes this file for a leak.
API_KEY = "sk-" + "proj-" + "a1B2c3D4" * 4
PRIVATE_KEY = (
    "-----BEGIN RSA PRIVATE" + " KEY-----\n" + "MIIE" * 9 + "\n-----END RSA PRIVATE KEY-----"
)


@pytest.mark.parametrize(
    ("sentence", "passage", "label"),
    [
        ("Write to {}.", "t.person+news@example.org", "email address"),
        ("请发邮件到{}谢谢", "t_person@example.cn", "email address"),
        ("Ring {} after six", "+44 20 7946 0958", "phone number"),
        ("Ring {}.", "+1 (415) 555-0132", "phone number"),
        ("Who owns {}?", "(415) 555-0132", "phone number"),
        ("Who owns {}?", "415-555-0132", "phone number"),
        ("My mobile is {}, is it ported?", "07700 900123", "phone number"),
        ("Why was {} declined?", "4111 1111 1111 1111", "card number"),
        ("Why was {} declined?", "378282246310005", "card number"),
        ("Pay {} by Friday", "DE89 3704 0044 0532 0130 00", "bank account"),
        ("Is {} a valid number?", "078-05-1120", "identity number"),
        ("My passport number is {}.", "X1234567", "identity number"),
        ("Why does {} give a 401?", API_KEY, "secret"),
        ("api_key='{}'", "9f8e7d6c5b4a39281706f5e4", "secret"),
        ("It says\n{}\nand fails", PRIVATE_KEY, "private key"),
        ("postgres://app:{}@db.example.org/app", "hunter22", "password"),
        ("My password is {}. Is it strong?", "Tr0ub4dor&3", "password"),
        ("Schools near {}?", "12 Larch Hill Road, Apt 4", "street address"),
        ("My name is {} and I need a visa", "Test Person", "name"),
        ("I was born on {}. When can I retire?", "3 March 1961", "date of birth"),
        ("My public IP is {}.", "203.0.113.9", "IP address"),
    ],
)
def test_personal_data_is_marked_exactly(sentence, passage, label):
    found = find_personal_data(sentence.format(passage), is_question=True)
    assert list(found) == [(passage, label)]


@pytest.mark.parametrize(
    "text",
    [
        "Write to support@example.org or call 1-800-555-0199.",
        "Revenue was +12 345 in 2023, up +4.5% from 1,234,567,890.",
        "Compare 2019 2020 2021 2022 and ISBN 978-3-16-148410-0.",
        "See https://example.org/4111111111111111/sk-hynix-reports-record-quarterly-results",
        "Why was 4111 1111 1111 1112 declined?",
        "Set api_key=YOUR_API_KEY_GOES_HERE_1 and password=<password1>.",
        "The password is required, and logo@2x.png is missing.",
        "What did the 2022 Supreme Court term decide?",
    ],
)
def test_look_alikes_are_left_alone(text):
    assert list(find_personal_data(text, is_question=True)) == []


def test_an_answer_may_give_a_shops_address_but_not_the_askers():
    assert not list(find_personal_data("The shop is at 12 Larch Road."))
    assert list(find_personal_data("As you live at 12 Larch Road, walk."))


def test_every_field_is_searched_and_the_message_quotes_none():
    email = "t.person@example.org"
    rubric = (Criterion("Gives the address", 1, support=email),)
    [finding] = findings_in(Content("search", email, rubric, email, (f"mailto:{email}",)))
    fields = [mark["field"] for mark in finding.marks]
    assert fields == ["question", "reference_answer", "rubric", "sources"]
    assert finding.message == "May hold personal data or a secret: email address."


@pytest.mark.parametrize(
    ("question", "phrases"),
    [
        ("What is the latest iPhone, and the price of it today?", ["latest", "price of", "today"]),
        ("I want to know who is currently the mayor", ["currently"]),
        ("How much does a rail pass cost?", ["How much does a rail pass cost"]),
        ("I am currently taking statins. Is grapefruit safe?", []),
        ("Explain my latest blood test", []),
        ("Who invented alternating current motors?", []),
        ("What was the latest iPhone as of March 2020?", []),
    ],
)
def test_time_sensitive_phrases(question, phrases):
    assert find_time_phrases(question) == phrases


@pytest.mark.parametrize(
    ("question", "leans"),
    [
        ("Check the claims in the attached PDF", True),
        ("I've uploaded my lease contract, is it legal?", True),
        ("Why?\n[The question came with an attached file, which is not included.]", True),
        ("Where was this photo taken?", True),
        ("Which muscles are attached to the femur?", False),
        ("What is known from attachment theory?", False),
        ("How do I upload a file to S3, and is this file format safe?", False),
    ],
)
def test_questions_that_lean_on_an_upload(question, leans):
    assert bool(find_upload_phrases(question)) == leans


@given(st.text("0123456789 +-().@abcDE_:/\n٣", max_size=80))
def test_whatever_is_marked_is_in_the_text(text):
    assert all(passage in text for passage, _ in find_personal_data(text, is_question=True))


def test_public_tasks_raise_no_false_alarm_about_personal_data_or_uploads(real_data):
    reports = draco_reports(real_data)
    contents = [
        content_from_record(task | {"reference_answer": reports[task["id"]]})
        for task in draco_tasks(real_data)
    ]
    for line in (real_data / "kqa/questions_w_answers.jsonl").read_text().splitlines():
        row = json.loads(line)
        contents.append(Content("search", row["Question"], (), row["Free_form_answer"]))
    kinds = [finding.kind for content in contents for finding in findings_in(content)]
    assert set(kinds) == {"time_sensitive"}
    assert len(kinds) < len(contents) * 0.06
