"""Telling a full disk or an absent database from a bug."""

import errno

from django.db import InterfaceError, OperationalError

_NO_ROOM = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}
_POSTGRES_DISK_FULL = "53100"
_POSTGRES_VALUE_TOO_LARGE = "54"


def describe_outage(error: BaseException | None) -> str:
    """A sentence that anyone may be shown, or nothing if the error is of another kind."""
    if isinstance(error, OSError) and error.errno in _NO_ROOM:
        return f"The server cannot store any more: {error.strerror}."
    if not isinstance(error, InterfaceError | OperationalError):
        return ""
    if sqlite_name := getattr(error.__cause__, "sqlite_errorname", ""):
        if sqlite_name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            return "The database cannot be written. Its disk may be full."
        # SQLite reports a faulty statement in the same way as an outage.
        if sqlite_name == "SQLITE_ERROR":
            return ""
    state = getattr(error.__cause__, "sqlstate", None) or ""
    if state.startswith(_POSTGRES_VALUE_TOO_LARGE):
        return ""
    if state == _POSTGRES_DISK_FULL:
        return "The database's disk is full."
    return "The database became unavailable."
