"""Reading and writing very many rows."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from django.db import connection
from django.db.models import Model
from more_itertools import chunked

T = TypeVar("T")

ROWS_A_QUERY = 500


def in_chunks(items: Iterable[T], size: int = ROWS_A_QUERY) -> Iterator[list[T]]:
    return chunked(items, size)


def insert_rows(
    model: type[Model], columns: Sequence[str], rows: Iterable[Sequence[int | str | None]]
) -> None:
    """Several times quicker than bulk_create, which matters while SQLite's one lock is held."""
    quote = connection.ops.quote_name
    insert = f"INSERT INTO {quote(model._meta.db_table)} ({', '.join(map(quote, columns))})"
    blanks = f"({', '.join(['%s'] * len(columns))})"
    with connection.cursor() as cursor:
        for chunk in in_chunks(rows):
            values = [value for row in chunk for value in row]
            cursor.execute(f"{insert} VALUES {', '.join([blanks] * len(chunk))}", values)
