"""A pooler may give each transaction to another session, so nothing can be left in one."""

from typing import Any
from weakref import WeakKeyDictionary

from django.db.backends.postgresql import base

_is_pooled: WeakKeyDictionary[Any, bool] = WeakKeyDictionary()


class DatabaseWrapper(base.DatabaseWrapper):
    def get_new_connection(self, conn_params: Any) -> Any:
        connection: Any = super().get_new_connection(conn_params)
        if connection not in _is_pooled:
            connection.autocommit = True
            # A pooler makes up the process id that it greets a client with.
            [serving] = connection.execute("SELECT pg_backend_pid()").fetchone()
            _is_pooled[connection] = serving != connection.info.backend_pid
        if _is_pooled[connection]:
            connection.prepare_threshold = None
        return connection

    def chunked_cursor(self) -> Any:
        """Outside a transaction, a cursor on the server is kept in the session."""
        self.ensure_connection()
        if _is_pooled[self.connection] and not self.in_atomic_block:
            return self.cursor()
        return super().chunked_cursor()
