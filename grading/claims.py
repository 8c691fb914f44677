"""Who is grading an answer live.

A claim is short and is renewed while its holder works. If the holder dies, the agent's retried call
takes the claim over, on any process. Times are the database's, so hosts need not agree on theirs.
"""

import asyncio
import logging
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta

from django.db import DatabaseError, InterfaceError
from django.db.models import Q
from django.db.models.functions import Now

from adr_site.database import in_db
from grading.models import Answer

logger = logging.getLogger(__name__)

_LIFETIME = timedelta(seconds=6)
_RENEW_SECONDS = 2


def take_claim(answer_id: int) -> uuid.UUID | None:
    """None while someone else holds it."""
    claim = uuid.uuid4()
    free = Answer.objects.filter(Q(claim=None) | Q(claim_expires_at__lt=Now()), pk=answer_id)
    return claim if free.update(claim=claim, claim_expires_at=Now() + _LIFETIME) else None


@asynccontextmanager
async def renewing(answer_id: int, claim: uuid.UUID) -> AsyncIterator[None]:
    async def renew() -> None:
        while True:
            await asyncio.sleep(_RENEW_SECONDS)
            try:
                await in_db(_renew, answer_id, claim)
            except (DatabaseError, InterfaceError):
                logger.warning("Could not renew the claim on answer %s", answer_id)

    renewal = asyncio.create_task(renew())
    try:
        yield
    finally:
        renewal.cancel()


def _renew(answer_id: int, claim: uuid.UUID) -> None:
    Answer.objects.filter(pk=answer_id, claim=claim).update(claim_expires_at=Now() + _LIFETIME)
