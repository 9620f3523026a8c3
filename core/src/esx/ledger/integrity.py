"""Notice a damaged ledger. SQLite checks its pages' structure, but not the values in them.

A ledger that was closed in good order has a checksum beside it. Any other is examined. A large
one with cursors has its size and time noted instead, since its passes read little of it.
"""

import json
import sqlite3
import zlib
from contextlib import suppress
from pathlib import Path

from esx.ledger.database import unpack_rows, uri_text
from esx.ledger.schema import FORMAT, STALE

_BLOCK = 2**20
_LARGE = 16 * 2**20
_BY_STATUS = "status "
# A later release may keep its checksum in another way. Its ledger must be refused, not replaced.
_FORMAT_AT = 60
_LATER_FORMATS = {number.to_bytes(4) for number in range(FORMAT + 1, 256)}
_BROKEN_REFERENCES = """
    SELECT 1 FROM documents WHERE resource NOT IN (SELECT id FROM resources)
    OR idx NOT IN (SELECT name FROM indices UNION SELECT '') OR claimed NOT IN (0, 1)
    UNION ALL SELECT 1 FROM resources WHERE source NOT IN (SELECT id FROM sources)
"""


class Damaged(sqlite3.DatabaseError):
    def __init__(self) -> None:
        super().__init__("it is damaged")


def is_damage(error: Exception) -> bool:
    """A missing column or invalid text is damage. A full disk or a held lock is not."""
    name = getattr(error, "sqlite_errorname", "SQLITE_ERROR")
    return name == "SQLITE_ERROR" or not isinstance(error, sqlite3.OperationalError)


def seal(path: Path, connection: sqlite3.Connection) -> None:
    """Close a ledger, and note its checksum unless a reader keeps changes in the log."""
    with suppress(sqlite3.Error, OSError):
        connection.execute("ROLLBACK")
        connection.execute("PRAGMA busy_timeout = 200")
        query = "SELECT 1 FROM facts WHERE name = 'cursors' AND value != '{}'"
        has_cursors = connection.execute(query).fetchone()
        (busy, *_) = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        connection.close()
        if not busy:
            quick = has_cursors and path.stat().st_size > _LARGE
            seal_path(path).write_bytes((_status(path) if quick else _checksum(path)).encode())


def seal_path(path: Path) -> Path:
    return path.with_suffix(".checksum")


def is_sealed(path: Path) -> bool:
    """Whether there is a checksum. Raises Damaged if it is not the file's."""
    try:
        noted = seal_path(path).read_bytes()
    except OSError:
        return False
    if not noted.endswith(b"\n"):
        return False
    if noted.startswith(_BY_STATUS.encode()):
        # A sound copy has another time too.
        return noted == _status(path).encode()
    with path.open("rb") as file:
        if file.read(_FORMAT_AT + 4)[_FORMAT_AT:] in _LATER_FORMATS:
            return False
    if noted != _checksum(path).encode():
        raise Damaged
    return True


def examine(connection: sqlite3.Connection) -> None:
    """Raise Damaged unless every value can be used. Have whatever is doubtful read again."""
    try:
        sound = connection.execute("PRAGMA integrity_check(1)").fetchone() == ("ok",)
        sound = sound and not connection.execute(_BROKEN_REFERENCES).fetchone()
        if not sound:
            raise Damaged
        _decode_values(connection)
    except (ValueError, TypeError, AttributeError):
        raise Damaged from None
    doubtful = connection.execute(
        f"UPDATE resources SET {STALE} WHERE version IS NOT NULL AND documents !="
        " (SELECT count(*) FROM documents WHERE resource = resources.id AND claimed)"
    )
    if doubtful.rowcount:
        connection.execute("DELETE FROM facts WHERE name = 'cursors'")
    connection.execute("DELETE FROM facts WHERE name = 'revisions'")


def _decode_values(connection: sqlite3.Connection) -> None:
    others = "SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'resources'"
    for (table,) in connection.execute(others).fetchall():
        for _ in connection.execute(f'SELECT * FROM "{table}"'):
            pass
    for (value,) in connection.execute(
        "SELECT value FROM facts UNION ALL SELECT memo FROM sources"
        " UNION ALL SELECT seed FROM retries"
    ):
        json.loads(value or "0")
    (last_row,) = connection.execute("SELECT max(id) FROM resources").fetchone()
    for uri, links, seed, memo, *_ in connection.execute(
        "SELECT uri, links, seed, memo, * FROM resources"
    ):
        uri_text(uri)
        if links and max(unpack_rows(links)) > last_row:
            raise Damaged
        for value in filter(None, (seed, memo)):
            json.loads(value)


def _status(path: Path) -> str:
    status = path.stat()
    return f"{_BY_STATUS}{status.st_size} {status.st_mtime_ns}\n"


def _checksum(path: Path) -> str:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(_BLOCK):
            checksum = zlib.crc32(block, checksum)
    return f"{checksum:08x}\n"
