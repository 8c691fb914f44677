import pytest

from runs.audit.labels.labelling import draw_sample
from runs.audit.scope import Scope
from tests.support.episodes import make_episode
from tests.support.tasks import make_task


@pytest.fixture
def task(db):
    """Its criteria are worth +5, +3, +2 and -4."""
    return make_task(included=True)


@pytest.fixture
def sample(task):
    """All four verdicts of one episode: met, not met, met, and the penalty not met."""
    make_episode(task, [1, 0, 1, 0], answer="It opened in 1931.")
    return draw_sample("sample", Scope(), seed=1, by=None)
