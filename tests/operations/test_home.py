from tasks_app.models import Import
from tests.support.accounts import account
from tests.support.tasks import command, make_task


def test_only_its_uploader_is_led_to_an_unscreened_export(pages_as):
    make_task()
    Import.objects.update(is_private=True, created_by=account("reviewer"))
    assert "1 to screen" in pages_as("reviewer").get("/").text
    assert "to screen" not in pages_as("admin").get("/").text


def test_cutting_a_release_counts_what_is_still_in_review(db, tmp_path):
    make_task("ready", included=True)
    make_task("waiting")
    assert "as they were: 1." in command("build_dataset", "--out", tmp_path / "tasks.parquet")
