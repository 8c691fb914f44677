from collections.abc import Sequence
from typing import Any, TypeVar

from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.http import HttpRequest

Row = TypeVar("Row")


def page_of(
    rows: "QuerySet[Any, Row] | Sequence[Row]", request: HttpRequest, size: int = 50
) -> Page[Row]:
    """The page that the address asks for, to show with templates/parts/pager.html."""
    return Paginator(rows, size).get_page(request.GET.get("page"))
