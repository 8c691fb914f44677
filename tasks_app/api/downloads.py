from collections.abc import Callable
from io import BytesIO
from typing import IO, Any

from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes

A_FILE: dict[Any, Any] = {(200, "application/octet-stream"): OpenApiTypes.BINARY}


def download(name: str, write: Callable[[IO[bytes]], object]) -> HttpResponse:
    file = BytesIO()
    write(file)
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return HttpResponse(file.getvalue(), "application/octet-stream", headers=headers)
