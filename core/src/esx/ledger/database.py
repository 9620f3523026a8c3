"""The ledger: what one job has put into one target, and from which resources."""

import json
import sqlite3
from array import array
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

from esx.state import open_database

T = TypeVar("T")

FORMAT = 1
FILE_NAME = "ledger.sqlite"

SCHEMA = """
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE sources (id INTEGER PRIMARY KEY, owner TEXT NOT NULL UNIQUE, label TEXT);
CREATE TABLE volumes (source INTEGER, scope BLOB, PRIMARY KEY (source, scope));
-- The job's own index has the empty name.
CREATE TABLE indices (name TEXT PRIMARY KEY, identity TEXT);
CREATE TABLE recipes (kind TEXT PRIMARY KEY, recipe TEXT NOT NULL);
CREATE TABLE removed (uri BLOB UNIQUE, time REAL NOT NULL);

CREATE TABLE resources (
    id INTEGER PRIMARY KEY,
    source INTEGER NOT NULL,
    uri BLOB NOT NULL,
    version TEXT,                         -- set only once its documents are acknowledged
    pending INTEGER NOT NULL DEFAULT 0,   -- its documents' digests are not acknowledged
    outcome TEXT,                         -- indexed, skipped or gone; a failure leaves it alone
    reason TEXT,
    documents INTEGER NOT NULL DEFAULT 0,
    warning TEXT,
    truncated INTEGER NOT NULL DEFAULT 0,
    kind TEXT,                            -- media type and traits; empty if not known
    error TEXT,
    failures INTEGER NOT NULL DEFAULT 0,  -- in a row
    strikes INTEGER NOT NULL DEFAULT 0,   -- those of them that point at the resource itself
    linked INTEGER NOT NULL DEFAULT 0,    -- reached by a link, not listed
    links BLOB,                           -- the ids that it led to
    seed TEXT,
    memo TEXT,
    written REAL,
    checked REAL,
    due REAL,
    UNIQUE (uri, source)
);

CREATE TABLE documents (
    idx TEXT NOT NULL,
    id TEXT NOT NULL,
    resource INTEGER NOT NULL,
    claimed INTEGER NOT NULL DEFAULT 1,   -- else it awaits the sweep
    digest TEXT,                          -- null when what the index holds is uncertain
    twin TEXT,
    PRIMARY KEY (idx, id)
) WITHOUT ROWID;
CREATE INDEX documents_by_resource ON documents (resource, claimed);
CREATE INDEX documents_by_twin ON documents (twin) WHERE twin IS NOT NULL;

-- Documents that were not written, since another resource holds their id or their twin.
CREATE TABLE rivals (resource INTEGER NOT NULL, idx TEXT, id TEXT, digest TEXT, twin TEXT);
CREATE INDEX rivals_by_resource ON rivals (resource);
CREATE INDEX rivals_by_twin ON rivals (twin) WHERE twin IS NOT NULL
"""

#: Makes the next visit read a resource in full.
STALE = "version = NULL, checked = NULL, due = NULL"


class Ledger:
    """An open ledger, used from one thread. Changes last only after `commit`."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self.execute = database.execute
        self.executemany = database.executemany
        self.execute("PRAGMA cache_size = -16000")
        self.execute("PRAGMA wal_autocheckpoint = 16000")
        self.execute("BEGIN")

    @classmethod
    def open(cls, folder: Path, *, create: bool = True) -> Self:
        """Only the holder of the job's lock may `create`: two makers would collide."""
        schema = SCHEMA if create else None
        return cls(open_database(folder / FILE_NAME, schema, FORMAT, create=create))

    def copy_to(self, folder: Path) -> Self:
        copy = open_database(folder / FILE_NAME, SCHEMA, FORMAT, create=True)
        self._database.backup(copy)
        return type(self)(copy)

    def commit(self) -> None:
        self.execute("COMMIT")
        self.execute("BEGIN")

    def close(self) -> None:
        self._database.close()

    def one(self, query: str, *parameters: Any) -> Any:
        """The first value of the first row, or None."""
        row = self.execute(query, parameters).fetchone()
        return row[0] if row else None

    def among(self, query: str, keys: Sequence[Any], *parameters: Any) -> Iterator[Any]:
        """Rows for many keys, whose place in the query is `{}`, after any other parameters."""
        for chunk in chunks(keys, 500):
            statement = query.format(",".join("?" * len(chunk)))
            yield from self.execute(statement, (*parameters, *chunk)).fetchall()

    def fact(self, name: str) -> Any:
        value = self.one("SELECT value FROM facts WHERE name = ?", name)
        return None if value is None else json.loads(value)

    def note(self, name: str, value: Any) -> None:
        self.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", (name, json.dumps(value)))

    def source_id(self, owner: str, label: str | None = None) -> int:
        self.execute(
            "INSERT INTO sources (owner, label) VALUES (?1, ?2)"
            " ON CONFLICT (owner) DO UPDATE SET label = coalesce(?2, label)",
            (owner, label),
        )
        return int(self.one("SELECT id FROM sources WHERE owner = ?", owner))


def remove_ledger(folder: Path) -> None:
    for suffix in ("-wal", "-shm", ""):
        (folder / (FILE_NAME + suffix)).unlink(missing_ok=True)


def chunks(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def pack_ids(ids: Iterable[int]) -> bytes | None:
    return array("I", ids).tobytes() or None


def unpack_ids(packed: bytes | None) -> Sequence[int]:
    return array("I", packed or b"")


def merge_ids(first: bytes | None, second: bytes | None) -> bytes | None:
    return pack_ids(dict.fromkeys([*unpack_ids(first), *unpack_ids(second)]))


def folders_of(uri: bytes) -> Iterator[bytes]:
    """The folders that hold a URI, outermost first, and then itself as a folder."""
    parts = uri.rstrip(b"/").split(b"/")
    return (b"/".join(parts[:length]) + b"/" for length in range(1, len(parts) + 1))


def prefix_range(prefix: bytes) -> tuple[bytes, bytes]:
    """Bounds for `uri BETWEEN ? AND ?`. No UTF-8 holds the byte FF."""
    return prefix, prefix + b"\xff"
