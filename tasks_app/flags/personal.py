"""Personal data and secrets, found by their shape.

A name or a private fact with nothing to announce it has no shape. A person selects those.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

_ROLE_MAILBOX = re.compile(
    r"(?:info|support|help|contact|sales|press|media|admissions?|enquiries|inquiries|service|"
    r"customerservice|office|hello|privacy|security|no-?reply|bookings?|reservations|git)@",
    re.IGNORECASE,
)
_FILE_NAME = re.compile(r"\.(?:png|jpe?g|gif|webp|svg|js|css)$", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"^[$<{\[*%]|x{6}|\*{3}|your|redacted|^pass(?:word)?$", re.IGNORECASE)
_DIGIT_RUN = re.compile(r"\d[\d ()-]{4,18}\d")
_TOLL_FREE = re.compile(r"\+?1?\W*8(?:00|33|44|55|66|77|88)\W")

_NAME = r"[^\W\d_a-z][^\W\d_]+(?:['’-][^\W\d_]+)*"
_STREET = (
    r"\d{1,5}[A-Za-z]? (?:(?:[A-Z][\w'’]*\.?|\d+(?:st|nd|rd|th)) ){1,3}"
    r"(?:Street|St|Avenue|Ave|Road|Rd|Boulevard|Blvd|Lane|Ln|Drive|Dr|Court|Ct|Terrace|Crescent|"
    r"Close|Place|Way)\b(?:,? (?:Apt|Apartment|Unit|Flat|Suite)\.? ?#?\w+)?"
)
_DATE = (
    r"\d{1,4}[./-]\d{1,2}[./-]\d{2,4}|\d{1,2}(?:st|nd|rd|th)? (?:of )?[a-z]{3,9},? \d{4}|"
    r"[a-z]{3,9}\.? \d{1,2}(?:st|nd|rd|th)?,? \d{4}"
)
_IS = r"[\"'*]{0,2}(?: is:?| ?[:=#])? ?[\"'*]{0,2} ?"


def _digits(text: str) -> str:
    return re.sub(r"\D", "", text)


def _is_personal_mailbox(text: str) -> bool:
    return not _ROLE_MAILBOX.match(text) and not _FILE_NAME.search(text)


def _is_international_number(text: str) -> bool:
    import phonenumbers

    try:
        number = phonenumbers.parse(text)
    except phonenumbers.NumberParseException:
        return False
    reason = phonenumbers.is_possible_number_with_reason(number)
    return reason == phonenumbers.ValidationResult.IS_POSSIBLE and not _TOLL_FREE.match(text)


def _is_local_number(text: str) -> bool:
    is_date = re.fullmatch(r"\d{4}-\d\d-\d\d|\d{4} ?- ?\d{4}", text)
    return 8 <= len(_digits(text)) <= 13 and not is_date and not _TOLL_FREE.match(text)


def _passes_luhn(text: str) -> bool:
    digits = [int(digit) for digit in reversed(_digits(text))]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def _is_iban(text: str) -> bool:
    letters = text.replace(" ", "")
    return int("".join(str(int(letter, 36)) for letter in letters[4:] + letters[:4])) % 97 == 1


def _is_real(text: str) -> bool:
    return not _PLACEHOLDER.search(text)


def _has_digit(text: str) -> bool:
    return _is_real(text) and bool(_digits(text))


@dataclass(frozen=True)
class _Shape:
    label: str
    # What to mark is the first group, or else the whole match.
    pattern: str
    confirm: Callable[[str], bool] = bool
    # Lower-case strings of which a match holds one. Looking for them first is many times quicker.
    hints: tuple[str, ...] = ()
    # Every match has a long run of digits, which most texts lack.
    has_digit_run: bool = False
    # An answer names public places and people, so some shapes count only in the asker's words.
    question_only: bool = False


_SHAPES = (
    _Shape(
        "private key",
        r"(?s)-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[\w+/=\s:,\\-]{20,8000}?"
        r"(?:-----END [A-Z ]{0,20}PRIVATE KEY-----|\n\n|\Z)",
        hints=("private key-",),
    ),
    _Shape(
        "secret",
        r"(?a)(?<![\w/-])(?:sk-(?=[\w-]{0,99}\w{16})[\w-]{20,}|[sr]k_(?:live|test)_\w{16,}|"
        r"gh[pousr]_\w{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}|hf_[A-Za-z0-9]{30,}|"
        r"xox[abprs]-[\w-]{20,}|A[KS]IA[A-Z0-9]{16}\b|AIza[\w-]{35}|adr_[\w-]{30,}|"
        r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,})",
        _is_real,
        (
            *("sk-", "k_live", "k_test", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat"),
            *("glpat-", "hf_", "xox", "akia", "asia", "aiza", "adr_", "eyj"),
        ),
    ),
    _Shape(
        "secret",
        rf"(?ai)(?:api[ _-]?key|secret(?:_access)?(?:[ _]key)?|token|bearer){_IS}"
        r"((?=[\w+/.-]{0,99}[a-z0-9]{12})[\w+/-][\w+/.-]{14,}[\w+/=-])",
        _has_digit,
        ("key", "secret", "token", "bearer"),
    ),
    _Shape("password", r"://[^\s/:@]{1,64}:([^\s/@]{3,128})@", _is_real, ("@",)),
    _Shape(
        "password",
        r"(?i)pass(?:word|wd|code|phrase)[\"']?(?: is:? | ?[:=] ?)[\"'`]?"
        r"([^\s\"'`]{4,127}[^\s\"'`.,;)?])",
        lambda text: _is_real(text) and bool(re.search(r"[\d!@#$%^&]", text)),
        ("passw", "passcode", "passphrase"),
    ),
    _Shape(
        "email address",
        r"(?a)(?<![\w.+/-])\w[\w.+\\-]{0,63}@(?:[A-Za-z0-9-]{1,63}\.){1,8}[A-Za-z]{2,24}\b",
        _is_personal_mailbox,
        ("@",),
    ),
    _Shape(
        "bank account",
        r"(?a)\b[A-Z]{2}\d\d(?: ?[A-Z0-9]{4}){3,7}(?: ?[A-Z0-9]{1,3})?\b",
        _is_iban,
    ),
    _Shape(
        "card number",
        r"(?a)[2-6](?<![\w./=%#-].)\d{3}(?:(?:[ -]?\d{4}){3}|(?<=3[47]\d\d)[ -]?\d{6}[ -]?\d{5})"
        r"(?![\w/-]| \d)",
        lambda text: _passes_luhn(text) and not re.fullmatch(r"(?:20\d\d[ -]){3}20\d\d", text),
    ),
    _Shape("identity number", r"(?a)[0-8](?<![\w./-].)\d\d-\d\d-\d{4}(?![\w/-])"),
    _Shape(
        "identity number",
        r"(?i)\b(?:ssn|mrn|(?:passport|social security|national insurance|driver'?s licen[cs]e|"
        rf"medical record|aadhaar|my (?:\w+ )?(?:account|policy|tax|id)) (?:number|no\.?)){_IS}"
        r"((?-i:[A-Z]{0,3})[ -]?\d[\d -]{4,18}\d(?-i:[A-Z]?))\b",
        hints=("ssn", "mrn", " number", " no"),
        has_digit_run=True,
    ),
    _Shape(
        "phone number",
        r"\+(?<![\w/=+].)\d{1,3}(?:[ .-]?\(?\d{1,5}\)?){1,5}\d(?![\d%])",
        _is_international_number,
        ("+",),
    ),
    _Shape(
        "phone number",
        r"(?a)[(2-9](?<![\w./=-].)(?:(?<=\()[2-9]\d\d\) ?|(?<!\()\d\d[.-])\d{3}[.-]\d{4}(?![\w/-])",
        _is_local_number,
    ),
    _Shape(
        "phone number",
        r"(?i)\b(?:(?:tele)?phone|tel|mobile|cell|whatsapp|my number|(?:call|text|reach) me)\.?"
        rf"(?: number| at| on)?{_IS}(\(?\d[\d ()-]{{6,16}}\d)\b",
        _is_local_number,
        ("phone", "tel", "mobile", "cell", "whatsapp", "my number", " me "),
        has_digit_run=True,
    ),
    _Shape(
        "street address",
        r"\b(?i:(?:I|we|you) live (?:at|on)|(?:my|our|your) (?:\w+ )?address(?: is|:)) "
        rf"({_STREET})",
        hints=(" live ", "address"),
    ),
    _Shape(
        "street address", rf"\b(?!(?:19|20)\d\d (?:Supreme|High|Wall)){_STREET}", question_only=True
    ),
    _Shape(
        "name",
        rf"\b(?i:my (?:\w+(?:['’]s)? )?name is|my name['’]s) ({_NAME}(?: {_NAME}){{0,2}})",
        hints=(" name",),
    ),
    _Shape(
        "date of birth",
        rf"(?i)\b(?:dob|date of birth|I was born(?: on)?|my birthday){_IS}({_DATE})",
        hints=("dob", "birth", "born"),
        question_only=True,
    ),
    _Shape(
        "IP address",
        rf"(?i)\bmy (?:\w+ )?ip(?: address)?{_IS}((?!10\.|127\.|192\.168\.)\d+(?:\.\d+){{3}})",
        hints=(" ip",),
    ),
)


def find_personal_data(text: str, *, is_question: bool = False) -> Iterator[tuple[str, str]]:
    """(passage, label) pairs. Where two shapes overlap, the first listed wins."""
    lowered, has_digit_run = text.lower(), bool(_DIGIT_RUN.search(text))
    taken = bytearray(len(text))
    for shape in _SHAPES:
        if (shape.question_only and not is_question) or (shape.has_digit_run and not has_digit_run):
            continue
        if shape.hints and not any(hint in lowered for hint in shape.hints):
            continue
        for match in re.finditer(shape.pattern, text):
            start, end = match.span(1 if match.re.groups else 0)
            if not any(taken[start:end]) and shape.confirm(text[start:end]):
                taken[start:end] = b"\1" * (end - start)
                yield text[start:end].strip(), shape.label
