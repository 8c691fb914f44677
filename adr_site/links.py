"""Finding web addresses in prose, Markdown, lists and JSON."""

import re

# It ends where the next one begins, in a list or a row of links that has no spaces.
_CANDIDATE = re.compile(
    r"https?://(?:(?![,;(\[]'?https?://)[^\s<>\"\\`|“”。，、；（）【】「」])+", re.IGNORECASE
)
_BRACKET = re.compile(r"[()\[\]]")
_CITATION = re.compile(r"\[\^?\d+\](?![=\w])")
_CLOSING_QUOTE = re.compile(r"['’](?![\w-])")
_PUNCTUATION = ".,;:!?*_'’"


def find_urls(text: str) -> list[str]:
    """Each address in order, without the brackets, quotes and full stops around it."""
    urls = (
        _trimmed(found[0], before=text[max(0, found.start() - 2) : found.start()])
        for found in _CANDIDATE.finditer(text)
    )
    return [url for url in urls if url.partition("://")[2]]


def _trimmed(candidate: str, before: str) -> str:
    url = _up_to_foreign_bracket(candidate)
    if before == "](" and candidate.startswith(")", len(url)):
        return url  # A Markdown link says exactly where it ends, as /wiki/Apple_Inc. needs.
    if before.endswith(("'", "‘")) and (quote := _CLOSING_QUOTE.search(url)):
        return url[: quote.start()]
    return url.rstrip(_PUNCTUATION)


def _up_to_foreign_bracket(url: str) -> str:
    """The brackets of a link or a citation are not the URL's, but those of /Mercury_(god) are."""
    depth = 0
    for bracket in _BRACKET.finditer(url):
        depth += 1 if bracket[0] in "([" else -1
        if depth < 0 or _CITATION.match(url, bracket.start()):
            return url[: bracket.start()]
    return url
