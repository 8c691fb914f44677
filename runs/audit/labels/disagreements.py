"""The items on which a judge and the labellers' majority differ, to learn why."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from adr_site.errors import InputError
from adr_site.files.columns import listed
from runs.audit.examples import episode_address
from runs.audit.labels.opinions import JudgeKey, Opinion, opinions_on, settled, votes_on
from runs.audit.labels.report import is_lenient
from runs.audit.models import Item, LabelSet
from runs.models import Episode


@dataclass(frozen=True)
class Disagreement:
    item_id: int
    judge: JudgeKey
    opinion: Opinion


def disagreements(label_set: LabelSet, judge: str = "") -> list[Disagreement]:
    truth, opinions = settled(votes_on(label_set)), opinions_on(label_set)
    judges = dict.fromkeys(name for name, _ in opinions)
    if judge and judge not in judges:
        raise InputError(f"{judge!r} has not judged this set. Its judges are: {listed(judges)}.")
    found = [
        Disagreement(item_id, key, opinion)
        for key, said in opinions.items()
        if judge in ("", key[0])
        for item_id, opinion in said.items()
        if item_id in truth and opinion.met == (not truth[item_id])
    ]
    return sorted(found, key=lambda one: one.item_id)


def disagreement_records(page: Sequence[Disagreement]) -> list[dict[str, Any]]:
    chosen = Item.objects.filter(pk__in={one.item_id for one in page})
    items = chosen.select_related("answer").prefetch_related("labels__labeller").in_bulk()
    episodes = Episode.objects.listed().filter(answer__in=chosen.values("answer"))
    uids = dict(episodes.values_list("answer", "uid"))
    records = []
    for one in page:
        item = items[one.item_id]
        uid = uids.get(item.answer_id)
        record = {
            "number": item.number,
            "question": item.question,
            "answer": item.answer.text,
            "criterion": item.wording,
            "is_penalty": item.is_penalty,
            "judge": one.judge[0],
            "prompt_version": one.judge[1],
            "met": one.opinion.met,
            "reasoning": one.opinion.reasoning,
            "error": "lenient" if is_lenient(item, bool(one.opinion.met)) else "strict",
            "labels": [
                {"labeller": label.labeller.name, "label": label.choice}
                for label in sorted(item.labels.all(), key=lambda label: label.labeller_id)
            ],
            "episode": episode_address(uid, item.criterion_id) if uid else None,
        }
        records.append(record)
    return records
