from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

_ADD = "INSERT INTO tasks_app_search (rowid, words) VALUES (new.task_id, new.words);"
_REMOVE = """INSERT INTO tasks_app_search (tasks_app_search, rowid, words)
    VALUES ('delete', old.task_id, old.words);"""
_ON = "ON tasks_app_taskwords BEGIN"

# The words are already split and folded, so neither database does more than cut at spaces.
_STATEMENTS = {
    "sqlite": [
        """CREATE VIRTUAL TABLE tasks_app_search USING fts5(
            words, content='tasks_app_taskwords', content_rowid='task_id',
            tokenize='ascii', detail=none, columnsize=0)""",
        f"CREATE TRIGGER task_words_added AFTER INSERT {_ON} {_ADD} END",
        f"CREATE TRIGGER task_words_removed AFTER DELETE {_ON} {_REMOVE} END",
        f"CREATE TRIGGER task_words_changed AFTER UPDATE {_ON} {_REMOVE} {_ADD} END",
    ],
    "postgresql": [
        """ALTER TABLE tasks_app_taskwords ADD COLUMN lexemes tsvector
            GENERATED ALWAYS AS (array_to_tsvector(string_to_array(words, ' '))) STORED""",
        "CREATE INDEX tasks_app_search ON tasks_app_taskwords USING gin (lexemes)",
    ],
}


def create_index(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    for statement in _STATEMENTS[schema_editor.connection.vendor]:
        schema_editor.execute(statement, params=None)


class Migration(migrations.Migration):
    dependencies = [("tasks_app", "0004_search_and_held_back")]

    operations = [migrations.RunPython(create_index)]
