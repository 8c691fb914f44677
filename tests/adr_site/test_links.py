import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adr_site.text import find_urls

ADDRESSES = [
    "https://a.example/mill",
    "https://a.example/wiki/Moore's_law",
    "https://a.example/wiki/Boys'_Brigade",
    "https://a.example/wiki/Mercury_(god)",
    "https://a.example/list?ids[0]=1,2&b=x",
    "https://archive.example/2020/http://a.example/é",
]
FORMS = [
    *("{}", "See {}.", "(see {})", "[it]({})", "[it]({} 'Title')", "<{}>", '"{}"', "'{}'"),
    *("**{}**", "`{}`", "{}[2].", "见{}。", "|{}|", "[{}]"),
]


@pytest.mark.parametrize("form", FORMS)
def test_an_address_is_found_whole_and_alone(form):
    assert [find_urls(form.format(url)) for url in ADDRESSES] == [[url] for url in ADDRESSES]


@given(st.lists(st.sampled_from(ADDRESSES)), st.sampled_from([",", ", ", ";", "|", "\n", " "]))
def test_a_list_gives_each_of_its_addresses(urls, separator):
    links = "".join(f"[it]({url})" for url in urls)
    for text in (separator.join(urls), json.dumps(urls, ensure_ascii=False), str(urls), links):
        assert find_urls(text) == urls


def test_a_link_keeps_a_full_stop_that_is_its_own():
    assert find_urls("[It](https://a.example/Mill_Ltd.).") == ["https://a.example/Mill_Ltd."]
