"""The connection that the ledger's tables share, and the forms in which they store values."""

import sqlite3
from array import array
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from esx.state import select_in


class Database:
    """Always inside a transaction, so changes last only after `commit`."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        self.execute = connection.execute
        self.executemany = connection.executemany
        self.select_in = partial(select_in, connection.execute)
        self.execute("PRAGMA cache_size = -16000")
        self.execute("PRAGMA wal_autocheckpoint = 16000")
        self.execute("BEGIN")

    def commit(self) -> None:
        self.execute("COMMIT")
        self.execute("BEGIN")

    def scalar(self, query: str, *parameters: Any) -> Any:
        """The first value of the first row, or None."""
        row = self.execute(query, parameters).fetchone()
        return row[0] if row else None

    def column(self, query: str, *parameters: Any) -> list[Any]:
        return [row[0] for row in self.execute(query, parameters)]


def uri_bytes(uri: str) -> bytes:
    """A URI as the ledger holds it: file names need not be valid Unicode."""
    return uri.encode("utf-8", "surrogatepass")


def uri_text(stored: bytes) -> str:
    return stored.decode("utf-8", "surrogatepass")


def prefix_range(prefix: str) -> tuple[bytes, bytes]:
    """Bounds for `uri BETWEEN ? AND ?`. No UTF-8 holds the byte FF."""
    low = uri_bytes(prefix)
    return low, low + b"\xff"


def pack_rows(rows: Iterable[int]) -> bytes | None:
    return array("I", rows).tobytes() or None


def unpack_rows(packed: bytes | None) -> Sequence[int]:
    return array("I", packed) if packed else ()


class Table:
    """The named queries and transitions of one table."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._execute = database.execute
        self._scalar = database.scalar
