"""Filters and tags that every template has."""

import re

from django import template
from django.template.loader import render_to_string

from adr_site.text import count_of, shorten
from adr_site.web.markdown import render_markdown

_MARKS = re.compile(r"^#{1,6} |(?<!\w)\*\*(\S[^*\n]*)\*\*(?!\w)", re.MULTILINE)

register = template.Library()
register.filter("markdown", render_markdown)
register.filter("shorten", shorten)


@register.filter
def gist(text: str, length: int) -> str:
    """The start of a Markdown text on one line, without the marks of headings and bold."""
    return shorten(_MARKS.sub(r"\1", text[: length * 8]), length)


@register.filter
def counted(number: int, nouns: str) -> str:
    """`3|counted:"task"`, or with an irregular plural, `3|counted:"criterion,criteria"`."""
    return count_of(number, *nouns.split(","))


@register.filter
def number(value: float) -> str:
    return f"{value:.10g}".replace("-", "−")


@register.filter
def points(value: float) -> str:
    return f"{value:+.10g}".replace("-", "−")


@register.filter
def reward(value: float | None) -> str:
    return "not graded" if value is None else f"{value:.2f}"


@register.filter
def signed(value: float) -> str:
    return f"{round(value, 2) + 0:+.2f}".replace("-", "−")


@register.filter
def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.0%}"


@register.filter
def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds:.1f} s" if seconds < 100 else f"{seconds / 60:,.0f} min"


@register.filter
def is_web_link(value: str) -> bool:
    return value.lower().startswith(("http://", "https://"))


@register.simple_block_tag
def chart(content: str, **options: str | float) -> str:
    """A chart of the table rows inside the tag. The page must load static/js/chart.js."""
    return render_to_string("parts/chart.html", {"rows": content, **options})
