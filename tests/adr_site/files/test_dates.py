from datetime import UTC, date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adr_site.errors import InputError
from adr_site.files.values import read_moment

DAY = datetime(2024, 3, 31, tzinfo=UTC)
AFTERNOON = DAY.replace(hour=14, minute=30)


@pytest.mark.parametrize(
    "value",
    [
        *(" 2024-03-31 ", "2024/3/31", "20240331", "31.03.2024", "31/03/24", "3/31/2024"),
        *("31 March 2024", "March 31st, 2024", "Sunday, March 31, 2024", "31-Mar-24"),
        *(date(2024, 3, 31), 20240331, 45382, 1711843200, "1711843200.0", 1711843200000),
    ],
)
def test_spellings_of_a_day(value):
    assert read_moment(value, "date") == DAY


@pytest.mark.parametrize(
    "value",
    [
        *("2024-03-31T14:30:00Z", "2024-03-31 16:30+02:00", "2024-03-31 14:30 UTC"),
        *("Sun, 31 Mar 2024 14:30:00 GMT", "3/31/2024 10:30 AM EDT", "20240331143000"),
        "Sun Mar 31 2024 16:30:00 GMT+0200 (Central European Summer Time)",
        *(45382.6041666667, 1711895400 * 10**9),
    ],
)
def test_spellings_of_a_time(value):
    assert read_moment(value, "date") == AFTERNOON


def test_an_ambiguous_date_is_named_and_a_flag_settles_it():
    with pytest.raises(InputError, match=r"'01/02/2024' could start .* --date-order"):
        read_moment("01/02/2024", "date")
    assert read_moment("01/02/2024", "date", "dmy").month == 2
    assert read_moment("01/02/2024", "date", "mdy").month == 1
    assert read_moment("2024/01/02", "date", "dmy").month == 1
    with pytest.raises(InputError):
        read_moment("31/03/2024", "date", "mdy")


@pytest.mark.parametrize(
    "value",
    [
        *("", "soon", "2024", "March 2024", "31 March", "2024-02-30", "2024-31-03", "2024-03"),
        *("2024-03-31 14:30 IST", "0001-01-01T00:00+05:00", 0, True, None, [], 1e400, "1e999"),
    ],
)
def test_what_is_not_a_whole_date_is_refused(value):
    with pytest.raises(InputError, match="date must be a date"):
        read_moment(value, "date")


@given(st.text("0123456789/-.:T +Mar", max_size=24))
def test_any_text_gives_a_time_in_utc_or_a_message(text):
    try:
        moment = read_moment(text, "date")
    except InputError:
        return
    assert moment.tzinfo == UTC
