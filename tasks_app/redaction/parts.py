"""The parts and other spellings of a passage, which redacting the passage itself would leave.

They are only offered to a person, so a wrong guess costs a glance and damages nothing.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from typing import NamedTuple

from tasks_app.redaction.scrubbing import REDACTED

_MOST_PARTS = 200

_STREET_KINDS = (
    *(("street", "st"), ("avenue", "ave", "av"), ("road", "rd"), ("boulevard", "blvd")),
    *(("lane", "ln"), ("drive", "dr"), ("court", "ct"), ("terrace", "ter"), ("place", "pl")),
    *(("crescent", "cres"), ("square", "sq"), ("parkway", "pkwy"), ("close",), ("way",)),
)
_KINDS_LIKE = {kind: kinds for kinds in _STREET_KINDS for kind in kinds}
_STREET = re.compile(
    rf"\b(\d{{1,5}}[a-z]?) ((?:[\w'’]+\.? ){{1,3}}?)({'|'.join(_KINDS_LIKE)})\b", re.IGNORECASE
)
_EMAIL = re.compile(r"\b([\w.+-]{1,64})@([\w-]{1,63}(?:\.[\w-]{1,63}){1,8})")
_DATE = re.compile(
    r"\b(?:\d{4}-\d\d-\d\d|\d{1,2}[./-]\d{1,2}[./-]\d{4}|"
    r"\d{1,2}(?:st|nd|rd|th)? (?:of )?[a-z]{3,9},? \d{4}|"
    r"[a-z]{3,9}\.? \d{1,2}(?:st|nd|rd|th)?,? \d{4})\b",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"(?<![\w+])\+?\(?[0-9][0-9 ().-]{5,22}[0-9]\b")
_CLAUSE_END = re.compile(rf"[,;:()\n|]|{re.escape(REDACTED)}")
_NAME_WORD = re.compile(r"[^\W\d_]+(?:['’-][^\W\d_]+)*")
_NOT_NAMES = """
a about after also an and apartment apt are as at best but by call can contact da de dear del der
di do does dr email flat for from has have he hello her hey hi his how i if in is it its jr la le
live me miss mobile mr mrs ms mx my name no of on or our phone please prof regards she sir so sr
suite tel text thank thanks that the their there these they this to unit van von was we what when
where which who why with you your
"""
_NOT_A_NAME = frozenset(_NOT_NAMES.split())


class Part(NamedTuple):
    text: str
    # It may be an ordinary word, so it counts only with a capital.
    spares_lower_case: bool = False


def parts_of(passage: str) -> list[Part]:
    return list(dict.fromkeys(_parts(passage)))[:_MOST_PARTS]


def _parts(passage: str) -> Iterator[Part]:
    """Each shape is taken out as it is read, so that Maple Street is not taken for a name."""
    shapes = (_EMAIL, _of_email), (_DATE, _of_date), (_STREET, _of_street), (_NUMBER, _of_number)
    for pattern, read in shapes:
        for match in pattern.finditer(passage):
            yield Part(match[0])
            yield from read(match)
        passage = pattern.sub(",", passage)
    for clause in _CLAUSE_END.split(passage):
        yield from _names(clause)


def _of_email(match: re.Match[str]) -> Iterator[Part]:
    mailbox, host = match.groups()
    yield Part(f"{mailbox} at {host}")
    yield Part(f"{mailbox} at {host.replace('.', ' dot ')}")
    yield Part(f"{mailbox} at {host}".replace(".", " dot "))
    if len(mailbox) > 4 and not mailbox.isalpha():
        yield Part(mailbox)
    yield from (Part(word, True) for word in re.findall(r"[^\W\d_]{3,}", mailbox))


def _of_date(match: re.Match[str]) -> Iterator[Part]:
    from dateutil import parser

    with suppress(ValueError, OverflowError):
        yield from map(Part, _spellings(parser.parse(match[0]).date()))
        if not re.match(r"\d{4}", match[0]):
            yield from map(Part, _spellings(parser.parse(match[0], dayfirst=True).date()))


def _spellings(day: date) -> Iterator[str]:
    yield from (f"{day:%Y-%m-%d}", f"{day:%d/%m/%Y}", f"{day:%m/%d/%Y}")
    yield from (f"{day.day}/{day.month}/{day.year}", f"{day.month}/{day.day}/{day.year}")
    ending = "th" if 10 < day.day < 14 else {1: "st", 2: "nd", 3: "rd"}.get(day.day % 10, "th")
    for number in str(day.day), f"{day.day}{ending}":
        for month in f"{day:%B}", f"{day:%b}":
            yield from (f"{number} {month} {day.year}", f"{month} {number} {day.year}")


def _of_street(match: re.Match[str]) -> Iterator[Part]:
    number, name, kind = match.groups()
    yield Part(f"{number} {name}")
    for other in _KINDS_LIKE.get(kind.lower(), ()):
        yield from (Part(f"{number} {name}{other}"), Part(f"{name}{other}"))


def _of_number(match: re.Match[str]) -> Iterator[Part]:
    import phonenumbers

    digits = re.sub(r"\D", "", match[0])
    if len(digits) < 7:
        return
    if match[0].startswith(("+", "00")):
        with suppress(phonenumbers.NumberParseException):
            number = phonenumbers.parse(f"+{digits.removeprefix('00')}")
            code, national = number.country_code, number.national_number
            starts = ("", "0", f"{code}", f"{code}0", f"00{code}")
            yield from (Part(f"{start}{national}") for start in starts)
    elif len(digits) > 13 or re.fullmatch(r"\d{3}-\d\d-\d{4}", match[0]):
        # A card or an identity number is often given by its end.
        yield Part(digits[-4:])
        return
    else:
        local = digits[-10:].removeprefix("0")
        yield from (Part(f"{start}{local}") for start in ("", "0", "1"))
    yield Part(digits[-7:])


def _names(clause: str) -> Iterator[Part]:
    tokens = [re.sub(r"['’]s$", "", token.strip("*_\"'“”‘’.!?<>[]")) for token in clause.split()]
    words = [word for word in tokens if _NAME_WORD.fullmatch(word)]
    # A few words alone may be a name that was typed without capitals.
    is_all_name = 2 <= len(words) == len(tokens) <= 3 and clause.islower()
    names = [
        word
        for word in words
        if len(word) > 1
        and word.lower() not in _NOT_A_NAME
        and (is_all_name or not word[0].islower())
    ]
    for name in names:
        pieces = [name, *(piece for piece in name.split("-") if len(piece) > 2)]
        is_doubtful = is_all_name or len(tokens) > len(names) + 3
        yield from (Part(piece.capitalize(), is_doubtful) for piece in pieces)
    if 2 <= len(names) <= 4:
        first, last = names[0], names[-1]
        yield from map(Part, (" ".join(names), f"{first} {last}", f"{last} {first}"))
        if len(last) > 4:
            yield Part(f"{first[0]} {last}")
