"""The vectors that a job's documents use, by a hash of the model and the passage."""

import hashlib
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from esx.errors import Unavailable, UsageError
from esx.state import delete_database, open_database, select_in

# A vector that a document stops using is only `released`. Until the pass ends, another document
# may take it up, as when a file was renamed.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS vectors (key BLOB UNIQUE NOT NULL, vector BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS uses (
    idx TEXT, id TEXT, key BLOB, PRIMARY KEY (idx, id, key)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS users ON uses (key);
CREATE TABLE IF NOT EXISTS released (key BLOB PRIMARY KEY) WITHOUT ROWID;
CREATE TRIGGER IF NOT EXISTS note_release AFTER DELETE ON uses
BEGIN INSERT OR IGNORE INTO released VALUES (old.key); END;
CREATE TABLE IF NOT EXISTS covered (model TEXT PRIMARY KEY)
"""
_FILE = "vectors.sqlite"
# Asking more for each document would take as long as embedding it.
_MOST_LENDERS = 8


def passage_key(model: str, text: str) -> bytes:
    return hashlib.blake2b(f"{model} {text}".encode(), digest_size=16).digest()


def delete_cache(folder: str) -> None:
    delete_database(Path(folder, _FILE))


class VectorCache:
    """A vector is little-endian float16, or empty where the model made nothing of a passage.

    `others` are the folders of other jobs' caches, which may have vectors to lend.
    """

    def __init__(self, folder: str, others: Iterable[Path] = ()) -> None:
        self._folder = folder
        self._lenders = _latest(each / _FILE for each in others)
        try:
            self._open()
        except Unavailable:
            self._open()  # A damaged file has been deleted.

    def close(self) -> None:
        self._database.close()

    def get(self, keys: Iterable[bytes]) -> dict[bytes, bytes]:
        with self._using():
            return dict(_select(self._database, "key, vector", keys))

    def present(self, keys: Iterable[bytes]) -> set[bytes]:
        with self._using():
            return {row[0] for row in _select(self._database, "key", keys)}

    def borrow(self, keys: set[bytes]) -> set[bytes]:
        """Copy those that another job has, as when one folder goes to a second index."""
        found: dict[bytes, bytes] = {}
        for file in self._lenders:
            if lacking := keys - found.keys():
                # It is not kept open, since that job may be removed meanwhile.
                with (
                    suppress(sqlite3.Error, OSError, UsageError),
                    closing(open_database(file, None, 1, create=False)) as database,
                ):
                    found.update(_select(database, "key, vector", lacking))
        if found:
            # A kill may come before their use is noted.
            with self._writing():
                rows = ((key,) for key in found)
                self._database.executemany("INSERT OR IGNORE INTO released VALUES (?)", rows)
            self.put(found.items())
        return set(found)

    def put(self, vectors: Iterable[tuple[bytes, bytes]]) -> None:
        with self._writing():
            self._database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", vectors)

    def use(self, index: str, id: str, keys: Sequence[bytes]) -> None:
        """Note all that a document now needs, whether it is there yet or not."""
        id = ascii(id)
        with self._writing():
            self._database.execute("DELETE FROM uses WHERE idx = ? AND id = ?", (index, id))
            rows = ((index, id, key) for key in keys)
            self._database.executemany("INSERT OR IGNORE INTO uses VALUES (?, ?, ?)", rows)

    def covers(self, model: str) -> bool:
        """Whether it has all the vectors of this model that the job's index has."""
        with self._using():
            return (model,) in self._database.execute("SELECT model FROM covered").fetchall()

    def note_covered(self, model: str) -> None:
        with self._writing():
            self._database.execute("DELETE FROM covered")
            self._database.execute("INSERT INTO covered VALUES (?)", (model,))

    def keep_only(self, documents: Collection[tuple[str, str]]) -> None:
        wanted = {(index, ascii(id)) for index, id in documents}
        with self._writing():
            gone = set(self._database.execute("SELECT DISTINCT idx, id FROM uses")) - wanted
            self._database.executemany("DELETE FROM uses WHERE idx = ? AND id = ?", gone)

    def erase_unused(self) -> None:
        """A text can be guessed from its vector, so none outlives its document."""
        with self._writing():
            self._database.execute(
                "DELETE FROM vectors WHERE key IN released"
                " AND NOT EXISTS (SELECT 1 FROM uses WHERE uses.key = vectors.key)"
            )
            self._database.execute("DELETE FROM released")

    def _open(self) -> None:
        with self._using():
            Path(self._folder).mkdir(mode=0o700, exist_ok=True)
            self._database = open_database(Path(self._folder, _FILE), _SCHEMA, 1, create=True)
            self._database.execute("PRAGMA secure_delete = ON")

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with self._using(), self._database:
            self._database.execute("BEGIN")
            yield

    @contextmanager
    def _using(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            cure = "Check that disk's space and permissions."
            if type(error) is sqlite3.DatabaseError:
                cure = "It was damaged, and the next run fills it again from the index."
                with suppress(AttributeError):
                    self.close()
                delete_cache(self._folder)
            raise Unavailable(f"Cannot use the cache in {self._folder}: {error}. {cure}") from None


def _select(
    database: sqlite3.Connection, columns: str, keys: Iterable[bytes]
) -> Iterator[tuple[bytes, bytes]]:
    query = f"SELECT {columns} FROM vectors WHERE key IN ({{}})"
    return select_in(database.execute, query, list(keys))


def _latest(files: Iterable[Path]) -> list[Path]:
    times = {}
    for file in files:
        with suppress(OSError):
            times[file] = file.stat().st_mtime
    return sorted(times, key=times.__getitem__, reverse=True)[:_MOST_LENDERS]
