"""What can be wrong with a criterion. The checks of its wording are tuned for English."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from adr_site.text import shorten
from grading.core.verdicts import Finding
from grading.core.words import content_words, is_figure, sentences
from tasks_app.content import Content, Criterion
from tasks_app.words import WORD, folded

# A link's address is skipped, since a model quotes the words that a reader sees.
_PIECE = re.compile(rf"\]\((?:[^()\s]|\([^()\s]*\))*\)|(\d+(?:[.,]\d+)*|{WORD})")
_ELLIPSIS = re.compile(r"\.{3}|…")
_LONGEST_OMISSION_WORDS = 60


class Kind(StrEnum):
    REFERENCE_FAILS = "reference_fails"
    NEEDS_NO_RESEARCH = "needs_no_research"
    COMPOUND = "compound"
    REPEATS = "repeats"
    GIVEN_AWAY = "given_away"
    UNSUPPORTED = "unsupported"


LABELS: dict[str, str] = {
    Kind.REFERENCE_FAILS: "failed by the reference",
    Kind.NEEDS_NO_RESEARCH: "met without research",
    Kind.COMPOUND: "joining several claims",
    Kind.REPEATS: "repeating another",
    Kind.GIVEN_AWAY: "given away by the question",
    Kind.UNSUPPORTED: "without support",
}

_REPORTS = (
    "states|says|mentions|identifies|explains|gives|provides|describes|specifies|cites|recommends|"
    "includes|discusses|compares|concludes|warns|indicates|acknowledges"
)
_HELPS = "is|are|was|were|has|have|had|can|will|should|must|does|did"
# These are nouns or adjectives too, so they count as verbs only before something like an object.
_MAY_ACT = (
    r"[a-z]{2,}[^e\W]ed|cost|costs|built|won|sold|made|took|became|began|led|rose|fell|grew|holds|"
    "names|notes|claims|reports|lists|uses|causes|offers|requires|supports|contains|carries"
)
_OBJECT = r"(?:the|an?|that|it|its|their|in|by|to|from|at|on)\b|[A-Z\d$€£]"
_ASIDE = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|\"[^\"]*\"|“[^“”]*”|\be\.g\..*", re.S)
_JOINT = re.compile(
    rf"\band (?:also|that|then|it|they|he|she)\b|\bas well as\b|\bAND\b|; \w+"
    rf"|\band (?:\w+ly )?(?:(?:{_REPORTS}|{_HELPS})\b|(?:{_MAY_ACT})(?= (?:{_OBJECT})))"
    # A second clause with a subject of its own.
    rf"|\b(?:{_HELPS}) (?:(?!that )[^\s,;]+ ){{0,12}}?[^\s,;]+,? "
    rf"(?P<clause>and (?:the|its|their) (?:[\w-]+ ){{1,3}}(?:{_HELPS}))\b"
    r"|(?<=[a-z\d]{3})\. (?:Also|It|They|The|States|Notes|Mentions)\b"
)
_YES_OR_NO = re.compile(
    rf"^(?:or |and |so )?(?:{_HELPS}|do|could|would)\b|\b(?:if|whether)\b", re.I
)
_ASSERTS = re.compile(r"^(?:[\w-]+ ){0,3}(?:that|as)\b|^(?:States|Says|Names|Mentions)\b")
# The words that `content_words` drops although they turn a claim round or tell two things apart.
_DECISIVE = re.compile(
    r"\b(?:no|not|never|without|before|after|over|under|more|most|less)\b|n['’]t|(?<=\s)[A-Z]\b"
)
_SHARE_FOR_REPEAT = 0.85


@dataclass(frozen=True)
class Problem:
    criterion_id: str
    kind: Kind
    message: str


def wording_problems(content: Content) -> Iterator[Problem]:
    """The checks that need no model."""
    # A yes-or-no question has all the words of its answer, and gives nothing away.
    premises = (one for one in sentences(content.question) if not _YES_OR_NO.search(one))
    asked = _Words.of(" ".join(premises))
    passages = Passages(content.reference_answer)
    words = [_Words.of(criterion.wording) for criterion in content.rubric]
    for index, (criterion, own) in enumerate(zip(content.rubric, words, strict=True)):
        if joint := _JOINT.search(_ASIDE.sub("", criterion.wording)):
            message = f"It may join several claims, at “{joint['clause'] or joint[0]}”. Split it."
            yield Problem(criterion.id, Kind.COMPOUND, message)
        if twin := next((at for at in range(index) if own.repeats(words[at])), -1) + 1:
            other = shorten(content.rubric[twin - 1].wording, 120)
            yield Problem(criterion.id, Kind.REPEATS, f"It repeats criterion {twin}: “{other}”")
        if criterion.points > 0 and _ASSERTS.match(criterion.wording) and own.is_within(asked):
            message = (
                "The question has all of its key words, so repeating the question may meet it."
            )
            yield Problem(criterion.id, Kind.GIVEN_AWAY, message)
        if criterion.support and not passages.find(criterion.support):
            message = "Its supporting passage is not in the reference answer."
            yield Problem(criterion.id, Kind.UNSUPPORTED, message)


def reference_problems(
    rubric: Sequence[Criterion], findings: Mapping[str, Finding]
) -> Iterator[Problem]:
    for criterion in rubric:
        finding = findings[criterion.wording]
        if finding.met != (criterion.points > 0):
            fault = "makes this error" if finding.met else "does not meet it"
            message = f"The reference answer {fault}. {finding.reasoning}".strip()
            yield Problem(criterion.id, Kind.REFERENCE_FAILS, message)


def closed_book_problems(
    rubric: Sequence[Criterion], findings: Mapping[str, Finding]
) -> Iterator[Problem]:
    for criterion in rubric:
        finding = findings[criterion.wording]
        if finding.met and criterion.points > 0:
            quote = f" It said: “{shorten(finding.quote, 200)}”" if finding.quote else ""
            message = f"A model met it from memory, with no research.{quote}"
            yield Problem(criterion.id, Kind.NEEDS_NO_RESEARCH, message)


@dataclass(frozen=True)
class _Words:
    stems: frozenset[str]
    # Figures, names and negations. Two criteria that differ in one say different things.
    decisive: frozenset[str]

    @classmethod
    def of(cls, text: str) -> "_Words":
        words = content_words(text)
        exact = {stem for stem, word in words.items() if is_figure(stem) or not word.islower()}
        return cls(frozenset(words), frozenset(exact | set(_DECISIVE.findall(text))))

    def repeats(self, other: "_Words") -> bool:
        both, either = self.stems & other.stems, self.stems | other.stems
        same_facts = self.decisive ^ other.decisive <= both
        return bool(both) and same_facts and len(both) >= _SHARE_FOR_REPEAT * len(either)

    def is_within(self, other: "_Words") -> bool:
        known = other.stems | other.decisive
        return bool(self.stems) and self.stems | self.decisive <= known


_SIGNS_BEFORE, _SIGNS_AFTER = "$€£¥−", "%"


class Passages:
    """Whole words are compared in order, whatever their case, accents, quotes and Markdown."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._places = _pieces(text)
        self._words = [folded(place[0]) for place in self._places]

    def find(self, quote: str) -> str:
        """The passage as the text spells it, with any words that the quote left out, or ""."""
        parts = [[folded(word[0]) for word in _pieces(part)] for part in _ELLIPSIS.split(quote)]
        first, *others = [part for part in parts if part] or [[]]
        for start in self._starts(first, 0, len(self._words)) if first else ():
            if end := self._end(start + len(first), others):
                return quote.strip() if quote.strip() in self._text else self._between(start, end)
        return ""

    def _starts(self, part: list[str], earliest: int, latest: int) -> list[int]:
        places = range(earliest, min(latest, len(self._words) - len(part)) + 1)
        words = self._words
        return [at for at in places if words[at] == part[0] and words[at : at + len(part)] == part]

    def _end(self, position: int, parts: list[list[str]]) -> int | None:
        for part in parts:
            starts = self._starts(part, position, position + _LONGEST_OMISSION_WORDS)
            if not starts:
                return None
            position = starts[0] + len(part)
        return position

    def _between(self, first_word: int, end_word: int) -> str:
        start, end = self._places[first_word].start(), self._places[end_word - 1].end()
        start -= start > 0 and self._text[start - 1] in _SIGNS_BEFORE
        end += self._text.startswith(_SIGNS_AFTER, end)
        return self._text[start:end]


def _pieces(text: str) -> list[re.Match[str]]:
    return [piece for piece in _PIECE.finditer(text) if piece[1]]
