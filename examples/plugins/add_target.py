"""Keep documents in a SQLite table: --to sqlite:/full/path.db"""

import sqlite3
from collections.abc import Sequence
from contextlib import closing

from esx import Job, Operation, Outcome, hookimpl

SCHEMA = "CREATE TABLE IF NOT EXISTS documents (idx, id, source, PRIMARY KEY (idx, id))"


@hookimpl
def index(operations: Sequence[Operation], job: Job) -> list[Outcome] | None:
    scheme, _, path = (job.to or "").partition(":")
    if scheme != "sqlite":
        return None
    # An outcome promises that its operation is stored, so they are returned after the commit.
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(SCHEMA)
        for operation in operations:
            key = (operation.index, operation.id)
            if operation.source is None:
                database.execute("DELETE FROM documents WHERE idx = ? AND id = ?", key)
            else:
                row = (*key, operation.source.decode())
                database.execute("REPLACE INTO documents VALUES (?, ?, ?)", row)
    return [Outcome() for _ in operations]
