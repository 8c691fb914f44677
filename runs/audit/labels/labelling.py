"""Labelling a sample, blind.

A person sees no verdict of a sample, nobody else's label and no figure, until they have said that
they have finished with it. From then on their labels are fixed.
"""

from dataclasses import dataclass

from django.db import transaction
from django.utils import timezone

from adr_site.accounts.models import User
from adr_site.errors import ConflictError, NotFoundError
from runs.audit.models import Item, Label, Labeller, LabelSet


@dataclass(frozen=True)
class Standing:
    """Where one person is with one set."""

    labelled: int
    # Once this is false, they may see each item's verdicts and labels.
    may_label: bool


@dataclass(frozen=True)
class BlindItem:
    """All that a labeller is shown."""

    number: int
    question: str
    answer: str
    criterion: str
    # Their own, if they have given one.
    label: str | None


def standing_of(label_set: LabelSet, user: User) -> Standing:
    labeller = label_set.labellers.filter(user=user).first()
    if labeller is None:
        return Standing(0, label_set.is_sample)
    return Standing(labeller.labels.count(), labeller.finished_at is None)


def require_finished(label_set: LabelSet, user: User) -> None:
    if standing_of(label_set, user).may_label:
        raise ConflictError(
            "This would show you what you are meant to label blind. "
            "Finish your labelling of the sample first, even if you have labelled nothing."
        )


def blind_item(label_set: LabelSet, number: int, user: User) -> BlindItem:
    item = _item(label_set, number)
    own = item.labels.filter(labeller__user=user).values_list("choice", flat=True).first()
    return BlindItem(item.number, item.question, item.answer.text, item.wording, own)


def next_number(label_set: LabelSet, user: User, after: int = 0) -> int | None:
    """The next item that this person has not labelled, going round to any that they passed."""
    done = Label.objects.filter(labeller__label_set=label_set, labeller__user=user).values("item")
    left = label_set.items.exclude(pk__in=done).order_by("number").values_list("number", flat=True)
    return left.filter(number__gt=after).first() or left.first()


@transaction.atomic
def set_label(label_set: LabelSet, number: int, user: User, choice: str) -> None:
    item, labeller = _item(label_set, number), _locked_labeller(label_set, user)
    if labeller.finished_at:
        raise ConflictError("You have finished with this sample, so your labels are fixed.")
    Label.objects.update_or_create(item=item, labeller=labeller, defaults={"choice": choice})


@transaction.atomic
def finish_labelling(label_set: LabelSet, user: User) -> None:
    labeller = _locked_labeller(label_set, user)
    labeller.finished_at = labeller.finished_at or timezone.now()
    labeller.save()


def _item(label_set: LabelSet, number: int) -> Item:
    item = label_set.items.select_related("answer").filter(number=number).first()
    if item is None:
        raise NotFoundError(f"This set has no item {number}.")
    return item


def _locked_labeller(label_set: LabelSet, user: User) -> Labeller:
    if not label_set.is_sample:
        raise ConflictError("This set's labels come from a file. Only a sample is labelled here.")
    labellers = Labeller.objects.select_for_update()
    defaults = {"name": user.username}
    return labellers.get_or_create(label_set=label_set, user=user, defaults=defaults)[0]
