from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

# Agents can read a page's first 100,000 characters, so no more is indexed.
_ADD = """INSERT INTO environments_page_words (rowid, title, text)
    VALUES (new.id, new.title, substr(new.text, 1, 100000));"""
_REMOVE = """INSERT INTO environments_page_words (environments_page_words, rowid, title, text)
    VALUES ('delete', old.id, old.title, substr(old.text, 1, 100000));"""

_STATEMENTS = {
    "sqlite": [
        """CREATE VIRTUAL TABLE environments_page_words USING fts5(
            title, text, content='environments_page', content_rowid='id',
            tokenize='porter unicode61 remove_diacritics 2')""",
        f"CREATE TRIGGER page_added AFTER INSERT ON environments_page BEGIN {_ADD} END",
        f"CREATE TRIGGER page_removed AFTER DELETE ON environments_page BEGIN {_REMOVE} END",
        f"CREATE TRIGGER page_changed AFTER UPDATE ON environments_page BEGIN {_REMOVE} {_ADD} END",
    ],
    "postgresql": [
        # Punctuation becomes spaces, as in a query: the parser would keep "a/b" and "a.b" whole.
        r"""ALTER TABLE environments_page ADD COLUMN words tsvector GENERATED ALWAYS AS (
            to_tsvector('english', regexp_replace(
                left(title, 2000) || ' ' || left(text, 100000), '[!-/:-@\[-`{-~]', ' ', 'g'))
        ) STORED""",
        "CREATE INDEX environments_page_words ON environments_page USING gin (words)",
    ],
}


def create_index(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    for statement in _STATEMENTS[schema_editor.connection.vendor]:
        schema_editor.execute(statement, params=None)


class Migration(migrations.Migration):
    dependencies = [("environments", "0001_initial")]

    operations = [migrations.RunPython(create_index)]
