"""Django's ASGI handler, with a bound on bodies.

It copies a whole body to a temporary file before any view, or any check of a sign-in, has run.
"""

import io
from typing import Any

from asgiref.sync import sync_to_async
from django.conf import settings
from django.core.handlers.asgi import ASGIHandler, ASGIRequest
from django.http import HttpRequest, HttpResponseBase

from adr_site.db.outages import describe_outage
from adr_site.errors import TooLargeError
from adr_site.web.error_pages import bare_error_page


class PageHandler(ASGIHandler):
    def load_middleware(self, is_async: bool = False) -> None:
        """As one call on one thread. Django's async chain changes threads for each hook."""
        super().load_middleware(is_async=False)

    async def get_response_async(self, request: HttpRequest) -> HttpResponseBase:
        return await sync_to_async(self.get_response)(request)

    async def handle(self, scope: Any, receive: Any, send: Any) -> None:
        headers = dict(scope["headers"])
        limit, announced = _limit(scope["method"], headers), headers.get(b"content-length", b"")
        received = 0

        async def receive_within_limit() -> Any:
            nonlocal received
            _check(int(announced) if announced.isdigit() else 0, limit)
            message = await receive()
            received += len(message.get("body", b""))
            _check(received, limit)
            return message

        try:
            await super().handle(scope, receive_within_limit, send)
        except TooLargeError as error:
            await self._refuse(scope, send, error.status, str(error))
        except OSError as error:
            if not describe_outage(error):
                raise
            await self._refuse(scope, send, 503, describe_outage(error))

    async def _refuse(self, scope: Any, send: Any, status: int, message: str) -> None:
        request = ASGIRequest(scope, io.BytesIO())
        await self.send_response(bare_error_page(request, status, message), send)


def _limit(method: str, headers: dict[bytes, bytes]) -> int:
    is_file = method == "PUT" or headers.get(b"content-type", b"").startswith(b"multipart/")
    return int(settings.ADR_MAX_UPLOAD_BYTES if is_file else settings.DATA_UPLOAD_MAX_MEMORY_SIZE)


def _check(size: int, limit: int) -> None:
    if size > limit:
        raise TooLargeError(f"The body is larger than the limit of {limit:,} bytes.")
