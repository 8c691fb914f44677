"""Whatever a prepared query reads or writes is what the ORM would have."""

import pytest
from django.db import IntegrityError, transaction
from django.utils import timezone

from adr_site.db.prepared import COUNT, Select, Update, insert, insert_many, save
from grading.models import Answer
from runs.episodes import new_episode
from runs.models import Body, Episode, Run, Step, StepState
from tests.support.tasks import make_task

AWKWARD = "100%s ? %(x)s ' \" \\ é 😀"
STEP = Select(lambda pk: Step.objects.filter(pk=pk).select_related("episode__version", "body"))


@pytest.fixture
def episode(db):
    episode = new_episode(Run.objects.create(name="a run"), make_task().latest)
    episode.cutoff, episode.reward, episode.error = timezone.now().date(), 1 / 3, AWKWARD
    insert(episode)
    return episode


def values(instance):
    fields = instance._meta.concrete_fields
    return {field.attname: getattr(instance, field.attname) for field in fields}


def test_what_is_inserted_is_read_back_alike_by_both(episode, django_assert_num_queries):
    step = Step(episode=episode, input={AWKWARD: [1.5, None]}, started_at=timezone.now())
    insert(step)
    found, expected = STEP.one(step.pk), Step.objects.get()
    assert values(found) == values(expected) == values(step)
    assert values(found.episode) == values(expected.episode) == values(episode)
    assert repr(values(found.episode.version)) == repr(values(expected.episode.version))
    with django_assert_num_queries(0):
        assert (found.body, found.episode.version.number) == (None, 1)
    assert STEP.first(step.pk + 1) is None


def test_a_field_that_was_left_out_is_loaded_when_used(episode):
    found = Select(lambda error: Episode.objects.filter(error=error).only("status")).one(AWKWARD)
    assert "reward" in found.get_deferred_fields()
    assert found.reward == 1 / 3


def test_saving_some_fields_leaves_the_others(episode):
    episode.ended_at, episode.reward = timezone.now(), 1.0
    save(episode, "ended_at")
    assert values(Episode.objects.get()) == values(episode) | {"reward": 1 / 3}
    save(episode)
    assert values(Episode.objects.get()) == values(episode)


def test_an_update_says_how_many_rows_it_changed(episode):
    insert(step := Step(episode=episode))
    finish = Update(lambda pk: Step.objects.filter(pk=pk, state=StepState.PENDING))
    tries = [finish.run(step.pk, state=StepState.OK, metadata={"try": n}) for n in (1, 2)]
    assert tries == [1, 0]
    assert Step.objects.values_list("state", "metadata").get() == ("ok", {"try": 1})


def test_a_taken_key_is_an_error_unless_it_is_expected(db):
    insert_many([Body(str(number), "first") for number in range(250)])
    assert not insert(Body("7", "second"), unless_taken=True)
    with pytest.raises(IntegrityError), transaction.atomic():
        insert(Body("7", "second"))
    count = Select(lambda text: Body.objects.filter(text=text).values_list(COUNT))
    assert (count.one("first"), count.one("second")) == ((250,), (0,))


def test_writes_belong_to_djangos_transaction(db):
    with transaction.atomic():
        insert(Answer(text="Kept."))
        with transaction.atomic():
            insert(Answer(text="Undone."))
            transaction.set_rollback(True)
    answer = Answer.objects.get()
    assert (answer.text, answer.created_at.year) == ("Kept.", timezone.now().year)
