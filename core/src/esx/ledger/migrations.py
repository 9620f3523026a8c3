"""Bring a ledger of an earlier format up to the present one."""

import json
import sqlite3
from collections import defaultdict

from esx.ledger.database import uri_text
from esx.ledger.schema import AGES, EXPIRED, FOR_CHANGES, FOR_READERS


def upgrade(connection: sqlite3.Connection) -> None:
    """Each format is one transaction, so a ledger that is killed meanwhile is still whole."""
    (found,) = connection.execute("PRAGMA user_version").fetchone()
    for number, steps in _STEPS.items():
        if found < number:
            connection.execute("BEGIN IMMEDIATE")
            for step in steps:
                step(connection)
            connection.execute(f"PRAGMA user_version = {number}")
            connection.execute("COMMIT")


def _add_source_memos(connection: sqlite3.Connection) -> None:
    """Format 1 kept a source's listings, such as sitemaps, as resources without documents."""
    connection.execute("ALTER TABLE sources ADD COLUMN memo TEXT")
    listed = defaultdict(list)
    for source, uri in connection.execute(
        "SELECT source, uri FROM resources WHERE version IS NOT NULL AND seed LIKE ?",
        ('%"uncounted"%',),
    ):
        listed[source].append(uri_text(uri))
    connection.executemany(
        "UPDATE sources SET memo = ? WHERE id = ?",
        [(json.dumps({"listed": uris}), source) for source, uris in listed.items()],
    )


def _add_dropped(connection: sqlite3.Connection) -> None:
    connection.execute("ALTER TABLE documents ADD COLUMN dropped INTEGER NOT NULL DEFAULT 0")


def _add_expired(connection: sqlite3.Connection) -> None:
    connection.execute(EXPIRED)
    connection.execute(AGES)
    connection.execute("ALTER TABLE documents ADD COLUMN arrived INTEGER NOT NULL DEFAULT 0")


def _add_retries(connection: sqlite3.Connection) -> None:
    for statement in FOR_CHANGES:
        connection.execute(statement)


def _add_readers(connection: sqlite3.Connection) -> None:
    for statement in FOR_READERS:
        connection.execute(statement)


_STEPS = {2: (_add_source_memos, _add_dropped, _add_expired, _add_retries, _add_readers)}
