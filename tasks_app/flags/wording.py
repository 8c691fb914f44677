"""English phrases that tie a question to a file that agents lack, or to the day it was asked."""

import re

_FILE = (
    r"(?:files?|documents?|docs?|pdfs?|images?|photos?|pictures?|pics?|screenshots?|spreadsheets?|"
    r"csv|slides?|resume|cv|scans?|recording|video|paper|report|contract|data(?:set)?|chart)"
)
_UPLOAD = re.compile(
    rf"\b(?:(?:the|this|these|my|see) (?:attached|uploaded|enclosed)(?: \w+)? {_FILE}|"
    r"(?:see|in|from|find) (?:the )?attach(?:ed|ments?)(?! (?:to|theory|styles?)\b)|"
    r"attached (?:is|are|here|below)|came with (?:an? |\d+ )?attached files?|"
    rf"I(?:['’]ve| have|['’]m| am)?(?: just)? (?:attach|upload)(?:ed|ing) (?:\w+ ){{1,3}}?{_FILE}|"
    rf"{_FILE} (?:that )?I(?:['’]ve| have)?(?: just)? (?:attached|uploaded|sent you)|"
    rf"{_FILE} (?:is )?attached(?! to\b)|"
    r"(?:this|these) (?:pdfs?|images?|photos?|pictures?|screenshots?|spreadsheets?|files?)"
    r"(?! (?:formats?|types?|systems?|extensions?)\b))\b",
    re.IGNORECASE,
)
_TIME = re.compile(
    r"\b(?:latest|newest|most recent|up[- ]to[- ]date|today|tonight|tomorrow|yesterday|right now|"
    r"at the moment|nowadays|currently|upcoming|breaking news|any news|so far this|"
    r"(?:this|next|last) (?:week(?:end)?|month|quarter|year|season)|"
    r"(?:last|past) (?:\d+|few|two|three|six) (?:hours|days|weeks|months)(?! of\b)|"
    r"recent (?:news|developments|advances|changes|updates|events)|"
    r"(?<!alternating )(?<!direct )(?<!electric )current(?= \w)"
    r"(?! (?:assets|liabilities|ratio|account|density|draw|flows?|is|in|of|and|through)\b)|"
    r"(?:stock|share|ticket) prices?|prices? (?:of|for)|exchange rate|cheapest|weather forecast|"
    r"how much (?:does|do|is|are|will|would) [^.?!\n]{1,60}?\b(?:cost|worth))\b",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"[.?!\n]")
# "I am currently taking..." and "my latest results" tell of the asker, and never go stale.
_OF_THE_ASKER = re.compile(
    r"\b(?:I|Im|we)\b(?!.*\b(?:know|wonder|need|want|what|which|who|find|look|buy|get|tell))|"
    r"\b(?:my|our|your|his|her|since) $",
    re.IGNORECASE,
)
_ANCHOR = re.compile(r"\bas (?:of|at) [\w ,.-]{0,20}?\b(?:19|20)\d\d\b", re.IGNORECASE)
_LOOK_BACK = 200


def find_upload_phrases(question: str) -> list[str]:
    return [match[0] for match in _UPLOAD.finditer(question)]


def find_time_phrases(question: str) -> list[str]:
    """None for a question that names its own date, as in "as of March 2024"."""
    if _ANCHOR.search(question):
        return []
    return [
        match[0]
        for match in _TIME.finditer(question)
        if not _OF_THE_ASKER.search(_sentence_before(question, match.start()))
    ]


def _sentence_before(text: str, position: int) -> str:
    return _SENTENCE_END.split(text[max(0, position - _LOOK_BACK) : position])[-1]
