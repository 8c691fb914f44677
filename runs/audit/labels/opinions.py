"""What people and judges have said about a set's items."""

from collections import defaultdict
from dataclasses import dataclass

from django.db.models import F

from runs.audit.agreement import majority
from runs.audit.models import Choice, Label, LabelSet, Ruling

# A judge's name and the version of its prompt.
JudgeKey = tuple[str, str]


@dataclass(frozen=True)
class Opinion:
    # None where the judge failed.
    met: bool | None
    reasoning: str


def votes_on(label_set: LabelSet) -> dict[int, dict[int, bool]]:
    """By item, then by labeller. "Cannot tell" is no vote, so an item may have none."""
    votes: dict[int, dict[int, bool]] = {}
    labels = Label.objects.filter(item__label_set=label_set).order_by("labeller")
    for item_id, labeller_id, choice in labels.values_list("item", "labeller", "choice"):
        cast = votes.setdefault(item_id, {})
        if choice != Choice.UNSURE:
            cast[labeller_id] = choice == Choice.MET
    return votes


def settled(votes: dict[int, dict[int, bool]]) -> dict[int, bool]:
    """The majority's label, for the items that have one."""
    labels = {item_id: majority(cast.values()) for item_id, cast in votes.items()}
    return {item_id: label for item_id, label in labels.items() if label is not None}


def opinions_on(label_set: LabelSet) -> dict[JudgeKey, dict[int, Opinion]]:
    """By judge, then by item. Verdicts that grading has paid for count, uncorrected."""
    rulings = Ruling.objects.filter(item__label_set=label_set)
    graded = label_set.items.filter(
        answer__grades__version__question=F("question"),
        answer__grades__verdicts__wording=F("wording"),
    )
    rows = [
        *rulings.values_list("item", "judge", "prompt_version", "met", "reasoning"),
        *graded.order_by("answer__grades__pk").values_list(
            "pk",
            "answer__grades__judge",
            "answer__grades__prompt_version",
            "answer__grades__verdicts__met",
            "answer__grades__verdicts__reasoning",
        ),
    ]
    opinions: dict[JudgeKey, dict[int, Opinion]] = defaultdict(dict)
    for item_id, judge, prompt_version, met, reasoning in rows:
        opinions[judge, prompt_version][item_id] = Opinion(met, reasoning)
    return dict(sorted(opinions.items()))
