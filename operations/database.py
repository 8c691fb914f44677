"""Which database this is, and how large."""

from django.conf import settings
from django.db import connection

_SIZE = {
    "sqlite": "SELECT page_count * page_size FROM pragma_page_count(), pragma_page_size()",
    "postgresql": "SELECT pg_database_size(current_database())",
}


def database_bytes() -> int:
    with connection.cursor() as cursor:
        cursor.execute(_SIZE[connection.vendor])
        return int(cursor.fetchone()[0])


def this_database() -> str:
    """Said aloud, since a forgotten variable would silently pick another."""
    if connection.vendor == "sqlite":
        return f"SQLite in {settings.ADR_DATA_DIR}"
    return f"the PostgreSQL database {connection.settings_dict['NAME']}"
