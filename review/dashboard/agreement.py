"""How far reviewers agree beyond chance."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from fractions import Fraction


def krippendorff_alpha(units: Iterable[Sequence[Hashable]]) -> float | None:
    """Alpha for nominal labels. A unit is the labels that one item was given, by anyone.

    None where it is undefined: no item has two labels, or every label is the same.
    """
    totals: Counter[Hashable] = Counter()
    observed = Fraction()
    for labels, times in Counter(tuple(unit) for unit in units if len(unit) > 1).items():
        observed += Fraction(times * _unlike_pairs(Counter(labels)), len(labels) - 1)
        for label in labels:
            totals[label] += times
    expected = _unlike_pairs(totals)
    return float(1 - (totals.total() - 1) * observed / expected) if expected else None


def _unlike_pairs(counts: Counter[Hashable]) -> int:
    return counts.total() ** 2 - sum(count**2 for count in counts.values())
