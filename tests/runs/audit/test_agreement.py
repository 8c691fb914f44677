import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import cohen_kappa_score, f1_score

from runs.audit.agreement import agreement, majority


def simulated(random, answers, each):
    """Half the items are met. A judge errs on 5% of a plain answer's, and 35% of a murky one's."""
    truth = random.random((answers, each)) < 0.5
    judged = truth ^ (random.random((answers, each)) < random.choice([0.05, 0.35], (answers, 1)))
    return [(a, bool(truth[a, n]), bool(judged[a, n])) for a in range(answers) for n in range(each)]


@given(st.lists(st.tuples(st.integers(0, 20), st.booleans(), st.booleans()), min_size=1))
def test_kappa_and_macro_f1_are_scikit_learns(pairs):
    found = agreement(pairs, resamples=50)
    _, first, second = zip(*pairs, strict=True)
    assert found.count == len(pairs)
    assert found.agreed == sum(a == b for _, a, b in pairs)
    assert found.macro_f1.value == pytest.approx(f1_score(first, second, average="macro"))
    if len({*first, *second}) == 1:
        assert found.kappa is None
    else:
        assert found.kappa.value == pytest.approx(cohen_kappa_score(first, second))


def test_the_intervals_are_scipys_bootstrap_over_answers():
    pairs = simulated(np.random.default_rng(1), answers=40, each=6)
    table = np.array([pair[1:] for pair in pairs]).reshape(40, 6, 2)

    def both(picks):
        first, second = table[picks].reshape(-1, 2).T
        return cohen_kappa_score(first, second), f1_score(first, second, average="macro")

    theirs = stats.bootstrap(
        [np.arange(40)], both, n_resamples=600, method="percentile", rng=np.random.default_rng(0)
    )
    kappa, macro_f1 = np.transpose(theirs.confidence_interval)
    ours = agreement(pairs)
    assert ours.kappa.interval == pytest.approx(kappa, abs=0.02)
    assert ours.macro_f1.interval == pytest.approx(macro_f1, abs=0.01)


@pytest.mark.parametrize(("answers", "each"), [(100, 1), (50, 8)])
def test_the_interval_covers_the_true_kappa_about_95_times_in_100(answers, each):
    random = np.random.default_rng(0)
    found = [agreement(simulated(random, answers, each), resamples=500) for _ in range(400)]
    covered = [one.kappa.interval[0] <= 0.6 <= one.kappa.interval[1] for one in found]
    assert 0.92 <= np.mean(covered) <= 0.98


def test_the_same_verdicts_give_the_same_figures_in_any_order():
    pairs = simulated(np.random.default_rng(2), answers=30, each=3)
    assert agreement(pairs) == agreement(reversed(pairs))


def test_there_is_no_interval_from_few_answers_or_from_no_disagreement():
    assert agreement(simulated(np.random.default_rng(3), answers=9, each=20)).kappa.interval is None
    perfect = agreement((n, n % 2 == 0, n % 2 == 0) for n in range(30))
    assert (perfect.kappa.value, perfect.kappa.interval) == (1, None)
    assert agreement([]).macro_f1 is None


def test_a_tie_has_no_majority():
    assert majority([True, False, True]) is True
    assert majority([False]) is False
    assert majority([True, False]) is majority([]) is None
