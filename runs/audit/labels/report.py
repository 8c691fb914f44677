"""Each judge against the labellers' majority, and the labellers against each other."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations

from grading.core.judges import OFFLINE
from runs.audit.agreement import Agreement, Pair, agreement
from runs.audit.labels.opinions import JudgeKey, Opinion, opinions_on, settled, votes_on
from runs.audit.models import Item, LabelSet

# A crowd has thousands of pairs. Those with the most items in common are given.
_MOST_PAIRS = 28


@dataclass(frozen=True)
class JudgeScore:
    judge: str
    prompt_version: str
    is_offline: bool
    agreement: Agreement
    # Errors that raise the reward: credit that was not earned, or a penalty that was missed.
    lenient: int
    strict: int
    # Items with a majority that are left out of the figures above.
    failed: int
    not_judged: int
    # Why it failed on one of them.
    failure: str


@dataclass(frozen=True)
class PairScore:
    first: str
    second: str
    agreement: Agreement


@dataclass(frozen=True)
class Report:
    name: str
    credit: str
    items: int
    # Items with a majority, and how many of those it says are met.
    settled: int
    met: int
    # Items with labels but no majority: a tie, or nobody could tell.
    unsettled: int
    judges: list[JudgeScore]
    labeller_pairs: list[PairScore]
    pairs_left_out: int


def agreement_report(label_set: LabelSet) -> Report:
    votes = votes_on(label_set)
    truth = settled(votes)
    items = {item.pk: item for item in label_set.items.only("label_set", "answer", "is_penalty")}
    judges = [_score(key, said, truth, items) for key, said in opinions_on(label_set).items()]
    pairs = _pairs(votes, items)
    names = dict(label_set.labellers.values_list("pk", "name"))
    shown = sorted(sorted(pairs, key=lambda ids: (-len(pairs[ids]), ids))[:_MOST_PAIRS])
    return Report(
        name=label_set.name,
        credit=label_set.credit,
        items=len(items),
        settled=len(truth),
        met=sum(truth.values()),
        unsettled=len(votes) - len(truth),
        judges=judges,
        labeller_pairs=[PairScore(names[a], names[b], agreement(pairs[a, b])) for a, b in shown],
        pairs_left_out=len(pairs) - len(shown),
    )


def is_lenient(item: Item, judged_met: bool) -> bool:
    """Whether this verdict, if it is wrong, raises the reward."""
    return judged_met != item.is_penalty


def _score(
    key: JudgeKey, said: dict[int, Opinion], truth: dict[int, bool], items: dict[int, Item]
) -> JudgeScore:
    asked = {pk: said[pk].met for pk in truth if pk in said}
    judged = {pk: met for pk, met in asked.items() if met is not None}
    errors = [is_lenient(items[pk], met) for pk, met in judged.items() if met != truth[pk]]
    return JudgeScore(
        *key,
        is_offline=key[0] == OFFLINE,
        agreement=agreement((items[pk].answer_id, truth[pk], met) for pk, met in judged.items()),
        lenient=sum(errors),
        strict=len(errors) - sum(errors),
        failed=len(asked) - len(judged),
        not_judged=len(truth) - len(asked),
        failure=next((said[pk].reasoning for pk in asked if pk not in judged), ""),
    )


def _pairs(
    votes: dict[int, dict[int, bool]], items: dict[int, Item]
) -> dict[tuple[int, int], list[Pair]]:
    pairs: dict[tuple[int, int], list[Pair]] = defaultdict(list)
    for item_id, cast in votes.items():
        for first, second in combinations(cast, 2):
            pairs[first, second].append((items[item_id].answer_id, cast[first], cast[second]))
    return pairs
