"""Files that other people's programs wrote."""

import statistics

import pytest

from runs.models import Episode, Step
from tests.support.draco import draco_judgements
from tests.support.tasks import command


def test_dracos_reports_and_verdicts_import_to_the_published_scores(db, real_data):
    draco, judged = real_data / "draco", draco_judgements(real_data)
    command("import_tasks", draco / "draco-full-100.manifest.json", "--include")
    verdicts = draco / "rejudge-fusion-client-budget-opus-full100.jsonl"

    command("import_run", draco / "fusion-budget-opus.jsonl", "--name", "a", "--verdicts", verdicts)

    rewards = dict(Episode.objects.values_list("task__key", "grade__reward"))
    assert rewards == {key: pytest.approx(row["score"] / 100) for key, row in judged.items()}
    assert (len(rewards), round(statistics.mean(rewards.values()), 4)) == (100, 0.6075)

    # The verdicts are on the same tasks, but on another run's reports.
    command(
        "import_run", draco / "solo-gemini-flash.jsonl", "--name", "solo", "--verdicts", verdicts
    )
    solo = Episode.objects.filter(run__name="solo", status="ungraded", task__isnull=False)
    assert (solo.count(), Step.objects.filter(name="web_search").count()) == (100, 850)


def test_both_forms_of_an_inspect_log_give_the_same_five_episodes(db, real_data):
    def episodes(form):
        command("import_run", real_data / f"inspect/small.{form}", "--name", form)
        return [
            (one.task_key, one.reward, one.answer.text, [step.text for step in one.steps.all()])
            for one in Episode.objects.filter(run__name=form).order_by("pk")
        ]

    from_eval = episodes("eval")
    assert from_eval == episodes("json")
    assert len(from_eval) == 5
    assert statistics.mean(one[1] for one in from_eval) == pytest.approx(0.6739237752583358)
    assert Step.objects.filter(state="error", excerpt__contains="404 not in archive").count() == 2


def test_verifiers_traces_keep_their_rewards_and_tokens(db, real_data):
    command("import_run", real_data / "verifiers/traces.jsonl", "--name", "traces")
    episodes = Episode.objects.order_by("pk")
    assert [one.reward for one in episodes] == [1, 0, 0]
    assert (episodes[0].input_tokens, episodes[0].output_tokens) == (7000, 350)


@pytest.mark.parametrize(
    "file", ["inspect/small.eval", "verifiers/traces.jsonl", "draco/solo-gemini-flash.jsonl"]
)
def test_a_log_that_matches_none_of_our_tasks_opens(real_data, pages_as, file):
    command("import_run", real_data / file, "--name", "theirs")
    pages, episode = pages_as("researcher"), Episode.objects.first()
    assert pages.get(episode.run.get_absolute_url()).status_code == 200
    assert episode.question[:14] in pages.get(episode.get_absolute_url()).text
