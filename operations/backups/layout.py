"""What a backup holds.

It is a zip of `manifest.json`, a JSON Lines file for each table, `uploads/` and `redaction_key`.
Rows are values, not SQL, so either database can take them.
"""

import base64
import json
from collections.abc import Sequence
from datetime import date, time
from typing import Any

from django.utils.crypto import salted_hmac
from pydantic import AwareDatetime, BaseModel

from adr_site.text import count_of

FORMAT = 2
MANIFEST = "manifest.json"
REDACTION_KEY = "redaction_key"
# Format 1 held this instead, unless it came from ADR_SECRET_KEY.
SECRET_KEY = "secret_key"
UPLOADS = "uploads"

# Browser sessions, failed sign-ins, and tables that Django fills by itself.
APPS_LEFT_OUT = frozenset({"auth", "axes", "contenttypes", "sessions"})
# It is encrypted with this installation's secret key, so no other could read it.
MODELS_LEFT_OUT = frozenset({"adr_site.redactionkey"})
# Personal exports and label files are promised to be gone once they have been read.
UPLOADS_LEFT_OUT = frozenset({"imports", "labels"})
# The keys that agents brought to their open sessions.
EMPTIED_COLUMNS = frozenset({"sealed_keys"})

_COUNTED = {
    "task": "tasks_app.task",
    "review": "review.review",
    "episode": "runs.episode",
    "account": "accounts.user",
}


class Table(BaseModel):
    columns: list[str]
    rows: int


class Manifest(BaseModel):
    format: int
    version: str
    created_at: AwareDatetime
    # The tables are as these migrations leave them.
    migrations: set[tuple[str, str]]
    # By model, as "app.model".
    tables: dict[str, Table]
    # Of the redaction key, or in format 1 of the secret key.
    key_fingerprint: str

    def rows_of(self, model: str) -> int:
        return self.tables[model].rows if model in self.tables else 0

    @property
    def contents(self) -> str:
        *first, last = (count_of(self.rows_of(model), noun) for noun, model in _COUNTED.items())
        return f"{', '.join(first)} and {last}"


def table_member(model: str) -> str:
    return f"tables/{model}.jsonl"


def key_fingerprint(key: str) -> str:
    return salted_hmac("backup", "", secret=key, algorithm="sha256").hexdigest()[:16]


def row_line(row: Sequence[Any]) -> bytes:
    return f"{json.dumps(row, default=_as_text, separators=(',', ':'))}\n".encode()


def _as_text(value: Any) -> str:
    """The spelling that a field's `to_python` reads. Django's own encoder drops microseconds."""
    if isinstance(value, bytes | memoryview):
        return base64.b64encode(value).decode()
    return value.isoformat() if isinstance(value, date | time) else str(value)
