"""Markdown from users and models, as HTML that can run nothing and load nothing."""

from functools import cache
from typing import TYPE_CHECKING

import nh3
from django.utils.safestring import SafeString, mark_safe

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_BLOCKS = {"p", "li", "blockquote", "td", "th", "h1", "h2", "h3", "h4", "h5", "h6"}
_OTHERS = {"a", "br", "code", "em", "hr", "ol", "pre", "s", "strong", "ul"}
_TABLES = {"table", "thead", "tbody", "tr"}

_cleaner = nh3.Cleaner(
    tags=_BLOCKS | _OTHERS | _TABLES,
    attributes={"a": {"href"}, "ol": {"start"}},
    url_schemes={"http", "https", "mailto"},
    # A relative link would be a way to dress one of our own addresses up as a source.
    url_relative="deny",
    link_rel="noopener noreferrer nofollow",
    # A wide table scrolls, which a keyboard can do only if it takes the focus.
    set_tag_attribute_values={"a": {"target": "_blank"}, "table": {"tabindex": "0"}}
    | {tag: {"dir": "auto"} for tag in _BLOCKS},
)


def render_markdown(text: str) -> SafeString:
    return mark_safe(_cleaner.clean(_parser().render(text)))


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # Images stay links: showing one would tell its host who is reading.
    parser = MarkdownIt("gfm-like", {"html": False, "breaks": True}).disable("image")
    # Otherwise a file name such as setup.py would become a link.
    assert parser.linkify is not None
    parser.linkify.set({"fuzzy_link": False, "fuzzy_email": False})
    # Its own test for a paragraph with no link costs more than all the rest of the parsing.
    parser.linkify.pretest = _may_have_link
    return parser


def _may_have_link(text: str) -> bool:
    return "//" in text or "mailto:" in text.lower()
