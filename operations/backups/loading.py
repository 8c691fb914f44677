"""Filling empty tables from a backup, past every default, signal and `auto_now`."""

from collections.abc import Iterator
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management.color import no_style
from django.db import DataError, IntegrityError, connection
from django.db.models import JSONField, Model

from adr_site.db.bulk import in_chunks
from adr_site.errors import InputError
from adr_site.progress import Progress
from adr_site.text import shorten
from operations.backups import schema
from operations.backups.reading import Backup

_ROWS_AT_ONCE = 200
_BAD_VALUE = (DataError, IntegrityError, OverflowError, TypeError, ValidationError, ValueError)


def load_tables(backup: Backup, models: dict[str, type[Model]], progress: Progress) -> None:
    done, total = 0, sum(table.rows for table in backup.manifest.tables.values())
    for name, model in models.items():
        try:
            for count in _fill(backup, name, model):
                done += count
                progress(done, total)
        except _BAD_VALUE as error:
            raise InputError(
                f"This database refuses a row of {name} in {backup.name}: "
                f"{shorten(str(error), 200)}"
            ) from error
    try:
        connection.check_constraints()
    except IntegrityError as error:
        raise backup.damaged("a row refers to one that it does not hold") from error
    with connection.cursor() as cursor:
        for statement in connection.ops.sequence_reset_sql(no_style(), list(models.values())):
            cursor.execute(statement)


def _fill(backup: Backup, name: str, model: type[Model]) -> Iterator[int]:
    """Yields the size of each batch as it is stored."""
    quote, columns = connection.ops.quote_name, schema.columns_of(model)
    fields = [columns[column] for column in backup.manifest.tables[name].columns]
    table = quote(model._meta.db_table)
    names = ", ".join(quote(str(field.column)) for field in fields)
    insert = f"INSERT INTO {table} ({names}) VALUES ({', '.join(['%s'] * len(fields))})"
    with connection.cursor() as cursor:
        # A migration may have put rows there.
        cursor.execute(f"DELETE FROM {table}")
        for batch in in_chunks(backup.rows(name), _ROWS_AT_ONCE):
            values = [
                [_stored(*pair, cursor.db) for pair in zip(fields, row, strict=True)]
                for row in batch
            ]
            cursor.executemany(insert, values)
            yield len(batch)


def _stored(field: schema.Column, value: Any, database: Any) -> Any:
    if value is None and isinstance(field, JSONField) and not field.null:
        return field.get_db_prep_value(None, database)  # JSON's null, not SQL's.
    return field.get_db_prep_save(field.to_python(value), database)
