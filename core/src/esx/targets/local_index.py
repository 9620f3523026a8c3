"""One embedded index: a SQLite file with the documents, from which their words are derived."""

import os
import shutil
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import DecodeError, Raw, Struct, json

from esx.chunking import chunks
from esx.errors import Unavailable, UsageError
from esx.model import Stamp
from esx.state import (
    database_uri,
    delete_database,
    file_name,
    home,
    is_writable,
    open_database,
    select_in,
    state_folder,
)
from esx.targets.excerpts import Excerpt
from esx.targets.fields import SearchFields
from esx.targets.ownership import Stamped

FORMAT = 2
# A document that is written gets a number that is never used again, and one that goes leaves its
# number in `removed`. So the word index can tell what happened since it last looked.
_REMOVALS = (
    """CREATE TABLE IF NOT EXISTS removed (
        removal INTEGER PRIMARY KEY AUTOINCREMENT, number INTEGER NOT NULL
    )""",
    """CREATE TRIGGER IF NOT EXISTS note_removal AFTER DELETE ON documents
    BEGIN INSERT INTO removed (number) VALUES (old.number); END""",
)
# Each change raises `step` by a random amount. So two copies of a file that have gone different
# ways can be told apart, though they gave out the same numbers. About 8,000 steps are kept.
_NEXT_STEP = (
    "CREATE TABLE IF NOT EXISTS history (step INTEGER PRIMARY KEY AUTOINCREMENT)",
    f"INSERT INTO history SELECT coalesce(max(step), 0) + 1 + abs(random() % {2**28}) FROM history",
    f"DELETE FROM history WHERE step < last_insert_rowid() - {2**40}",
)
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS about (identity TEXT NOT NULL, meta BLOB NOT NULL);
INSERT INTO about SELECT hex(randomblob(12)), '{{}}' WHERE NOT EXISTS (SELECT 1 FROM about);
CREATE TABLE IF NOT EXISTS jobs (name TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS layouts (layout INTEGER PRIMARY KEY, fields BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS documents (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, owner TEXT,
    routed INTEGER NOT NULL, layout INTEGER NOT NULL, source BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS owners ON documents (owner, routed);
{";".join(_REMOVALS)}
"""
# The old table of layouts stays until `erase_deleted`, as a sign that it has work to do.
_FROM_FORMAT_1 = (
    "DROP TABLE words",
    "ALTER TABLE layouts RENAME TO layouts_1",
    "CREATE TABLE layouts (layout INTEGER PRIMARY KEY, fields BLOB NOT NULL)",
    "INSERT INTO layouts SELECT layout, fields FROM layouts_1",
    *_REMOVALS,
    "PRAGMA user_version = 2",
)
_DOCUMENTS = "documents (id, owner, routed, layout, source)"
OWNED = "owner >= ?1 AND owner < ?1 || char(1114111)"
_ROWS_PER_STATEMENT = 2000
_BYTES_PER_READ = 4_000_000
_DECODER = json.Decoder(dict[str, Any])


class IndexReplaced(Unavailable):
    """The file that was being used is no longer the index."""


class Position(NamedTuple):
    """A point in the history of an index: the numbers of its last document, removal and step."""

    identity: str
    document: int
    removal: int
    step: int

    def covers(self, other: "Position") -> bool:
        return self.document >= other.document and self.removal >= other.removal


class StoredDocument(NamedTuple):
    """A document that is ready to be stored."""

    id: str
    owner: str | None
    routed: bool
    source: bytes


class _Stamped(Struct):
    esx: dict[str, Any] | None = None


def prepare_document(id: str, source: bytes) -> StoredDocument:
    stamp = json.decode(source, type=_Stamped).esx or {}
    return StoredDocument(id, stamp.get("owner"), "index" in stamp, source)


def index_path(name: str) -> Path:
    return home() / "local" / f"{file_name(name)}.sqlite"


def words_path(name: str) -> Path:
    return home() / "local" / f"{file_name(name)}.words"


def index_names() -> list[str]:
    return sorted(path.stem.removeprefix("_") for path in (home() / "local").glob("*.sqlite"))


def delete_index(name: str) -> None:
    delete_database(index_path(name))
    delete_stray_words()


def delete_stray_words() -> None:
    """The words of an index hold its text, which must not outlive a file that was deleted."""
    for folder in (home() / "local").glob("*.words"):
        if not folder.with_suffix(".sqlite").exists():
            shutil.rmtree(folder, ignore_errors=True)
            with suppress(OSError):
                os.unlink(f"{folder}.lock")


class LocalIndex:
    """The SQL about one embedded index, but for that in `local_vectors`.

    Threads may share one, and processes may each have the same file open. A layout is the set of
    fields by which a document is searched.
    """

    def __init__(self, name: str, *, create: bool) -> None:
        self.name = name
        self._path = index_path(name)
        self._lock = threading.RLock()
        self._is_closed = False
        self._restores_at_first: int | None = None
        self._layouts: dict[int, SearchFields] = {}
        if create:
            state_folder("local")
        with self._using():
            self._database = self._connect(create)
            # The ledger trusts an acknowledgement, even after a power cut.
            self._database.execute("PRAGMA synchronous = FULL")
            self._database.execute("PRAGMA cache_size = -16000")
            # Text that was withdrawn must not linger in free pages.
            self._database.execute("PRAGMA secure_delete = ON")
            # A batch's undo log is small, and needs no room on another disk.
            self._database.execute("PRAGMA temp_store = MEMORY")
            self._database.execute("PRAGMA wal_autocheckpoint = 2000")
        if self._format() < FORMAT and is_writable(self._path):
            self._migrate()
        self._restores_at_first = self._restores()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._database.close()

    def is_replaced(self) -> bool:
        """Whether the file was deleted, or put back from a backup, since it was opened."""
        with self._using(), suppress(FileNotFoundError):
            # A file that is held open lives on after it was deleted, and keeps its inode to itself.
            if self._path.stat().st_ino == self._inode:
                return self._restores_at_first not in (None, self._restores())
        return True

    def check_not_replaced(self) -> None:
        if self.is_replaced():
            raise self._replaced()

    def is_outdated(self) -> bool:
        """Whether a reader must open the file again, and forget all that it has read."""
        with self._using():
            return self.is_replaced() or self._unseen_writes() != self._writes_at_first

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._using(), self._database:
            self._database.execute("BEGIN IMMEDIATE")
            self.check_not_replaced()
            before = self.position()
            yield
            for statement in _NEXT_STEP if self.position() != before else ():
                self.rows(statement)

    def identity(self) -> str:
        return str(self.rows("SELECT identity FROM about")[0][0])

    def meta(self) -> dict[str, Any]:
        return json.decode(self.rows("SELECT meta FROM about")[0][0], type=dict)

    def update_meta(self, meta: dict[str, Any]) -> None:
        self.rows("UPDATE about SET meta = ?", json.encode(self.meta() | meta))

    def jobs(self) -> list[str]:
        return [name for (name,) in self.rows("SELECT name FROM jobs")]

    def register(self, job: str, fields: SearchFields, meta: dict[str, Any]) -> int:
        """Note a job that is about to write, and return the number of its layout."""
        layout = json.encode(fields)
        with self.transaction():
            self.update_meta(meta)
            self.rows("INSERT OR IGNORE INTO jobs VALUES (?)", job)
            found = self.rows("SELECT layout FROM layouts WHERE fields = ?", layout)
            if not found:
                self.rows("INSERT INTO layouts VALUES (NULL, ?)", layout)
                found = self.rows("SELECT last_insert_rowid()")
        return int(found[0][0])

    def count(self, prefix: str) -> int:
        return int(self.rows(f"SELECT count(*) FROM documents WHERE {OWNED}", prefix)[0][0])

    def sum_of_numbers(self, prefix: str) -> int:
        return int(self.rows(f"SELECT total(number) FROM documents WHERE {OWNED}", prefix)[0][0])

    def has_routed(self, prefix: str) -> bool:
        return bool(self.rows(f"SELECT 1 FROM documents WHERE {OWNED} AND routed LIMIT 1", prefix))

    def stamps(self, prefix: str) -> Iterator[tuple[str, Stamp]]:
        decode = json.Decoder(Stamped).decode
        with self._using():
            rows = self._database.execute(
                f"SELECT id, source FROM documents WHERE {OWNED}", (prefix,)
            )
        while True:
            with self._using():
                page = [(id, decode(source).esx) for id, source in islice(rows, 1000)]
            if not page:
                return
            yield from page

    def sources(self) -> dict[str, dict[str, Any]]:
        """Every document by its id, all in memory."""
        rows = self.rows("SELECT id, source FROM documents")
        return {id: json.decode(source) for id, source in rows}

    def read(self, ids: Sequence[str]) -> dict[str, bytes]:
        return dict(self._select("id, CAST(source AS BLOB)", ids))

    def owners(self, ids: Sequence[str]) -> dict[str, str | None]:
        """The owner of each of these ids that is present."""
        return dict(self._select("id, owner", ids))

    def delete(self, ids: Sequence[str]) -> None:
        self.rows_for("DELETE FROM documents WHERE id IN ({})", ids)

    def add(self, entries: Sequence[StoredDocument], layout: int) -> None:
        self._insert(
            _DOCUMENTS,
            [(entry.id, entry.owner, entry.routed, layout, entry.source) for entry in entries],
        )

    def amend_stamps(
        self, changes: dict[str, dict[str, Any]], owners: tuple[str, ...]
    ) -> dict[str, int]:
        """Set keys of the `esx` objects of these owners' documents, and return each one's size.

        None removes a key. Each document is stored anew, so that its words follow.
        """
        sizes = {}
        with self.transaction():
            for id, change in changes.items():
                for owner, *rest, stored in self._select("owner, routed, layout, source", [id]):
                    if (owner or "").startswith(owners):
                        fields = json.decode(stored, type=dict[str, Raw])
                        stamp = (json.decode(fields["esx"]) | change).items()
                        kept = {key: value for key, value in stamp if value is not None}
                        source = json.encode(fields | {"esx": kept})
                        with self._keeping_vectors(id):
                            self.delete([id])
                            self._insert(_DOCUMENTS, [(id, owner, *rest, source)])
                        sizes[id] = len(source)
        return sizes

    def position(self) -> Position:
        last = "coalesce((SELECT seq FROM sqlite_sequence WHERE name = ?), 0)"
        statement = f"SELECT identity, {last}, {last}, {last} FROM about"
        return Position(*self.rows(statement, "documents", "removed", "history")[0])

    def once_stood_at(self, earlier: Position) -> bool:
        now = self.position()
        if now.identity != earlier.identity or not now.covers(earlier) or now.step < earlier.step:
            return False
        return earlier.step in (0, now.step) or bool(
            self.rows("SELECT 1 FROM history WHERE step = ?", earlier.step)
        )

    def follows(self, earlier: Position) -> bool:
        """Whether this index once stood there, and still knows all that happened since."""
        if not self.once_stood_at(earlier):
            return False
        return self.position().removal == earlier.removal or bool(
            self.removed(earlier.removal, earlier.removal + 1)
        )

    def excerpts(self, ids: Sequence[str]) -> dict[str, Excerpt]:
        """Each of these documents that is present, as a search shows it."""
        rows = self._select("id, source, layout", ids)
        return {id: Excerpt.of(id, _decode(source), self._layout(n)) for id, source, n in rows}

    def document(self, id: str) -> tuple[int, dict[str, Any], SearchFields] | None:
        """Its number, its source and its layout."""
        for number, source, layout in self._select("number, source, layout", [id]):
            return number, _decode(source), self._layout(layout)
        return None

    def added(self, after: int, last: int) -> Iterator[tuple[int, str | None, int, Excerpt]]:
        """The number, owner, size in bytes and text of each document in a range of numbers."""
        statement = (
            "SELECT number, id, source, layout, owner FROM documents"
            " WHERE number > ? AND number <= ? ORDER BY number"
        )
        while page := self.first_rows(statement, after, last):
            for number, id, source, layout, owner in page:
                text = Excerpt.of(id, _decode(source), self._layout(layout))
                yield number, owner, len(source), text
            after = page[-1][0]

    def removed(self, after: int, last: int) -> list[int]:
        """The numbers of the documents that went in a range of removals."""
        if last <= after:
            return []
        statement = "SELECT number FROM removed WHERE removal > ? AND removal <= ?"
        return [number for (number,) in self.rows(statement, after, last)]

    def forget_removals(self, last: int) -> None:
        if self.rows("SELECT 1 FROM removed WHERE removal <= ? LIMIT 1", last):
            self.rows("DELETE FROM removed WHERE removal <= ?", last)

    def erase_deleted(self) -> None:
        """Deleted text is overwritten at once, but for that in the log and what format 1 left."""
        existing = database_uri(self._path, "rw")
        # Another process may be using the file, or the disk may lack room. A later run does it.
        with (
            self._using(),
            suppress(sqlite3.OperationalError),
            closing(
                sqlite3.connect(existing, timeout=0.2, isolation_level=None, uri=True)
            ) as database,
        ):
            if self.rows("SELECT 1 FROM sqlite_master WHERE name = 'layouts_1'"):
                database.executescript("VACUUM; DROP TABLE layouts_1")
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    @contextmanager
    def _keeping_vectors(self, id: str) -> Iterator[None]:
        """While a document gets a new number, its vectors wait under 0, which no document has."""
        own = "(SELECT number FROM documents WHERE id = ?)"
        if exist := self.rows("SELECT 1 FROM sqlite_master WHERE name = 'vectors'"):
            self.rows(f"UPDATE vectors SET number = 0 WHERE number = {own}", id)
        yield
        if exist:
            self.rows(f"UPDATE vectors SET number = {own} WHERE number = 0", id)

    def _format(self) -> int:
        return int(self.rows("PRAGMA user_version")[0][0])

    def _restores(self) -> int | None:
        """A number that changes when SQLite restores a backup, or vacuums the file.

        Either raises the schema's version. So does each new table, index or trigger, and those are
        taken off. None while `erase_deleted` still has to vacuum what format 1 left.
        """
        [(number, has_leftovers)] = self.rows(
            "SELECT schema_version - count(*), max(name = 'layouts_1')"
            " FROM pragma_schema_version, sqlite_master"
        )
        return None if has_leftovers else int(number)

    def _replaced(self) -> IndexReplaced:
        return IndexReplaced(f"Index {self.name} was replaced during the run. Run again.")

    def _migrate(self) -> None:
        """One transaction, so a kill leaves the file wholly in one format or the other."""
        with self.transaction():
            for statement in _FROM_FORMAT_1 if self._format() == 1 else ():
                self.rows(statement)

    def _connect(self, create: bool) -> sqlite3.Connection:
        if create and not self._path.exists():
            self._create_file()
        try:
            self._inode = self._path.stat().st_ino
            self._writes_at_first = self._unseen_writes()
            return open_database(self._path, _SCHEMA, FORMAT, create=False)
        except (FileNotFoundError, sqlite3.OperationalError):
            if os.path.lexists(self._path):
                raise
            raise self._replaced() from None

    def _unseen_writes(self) -> int | None:
        """A read-only file without a log is opened as immutable, and SQLite then sees no write."""
        if not is_writable(self._path) and not Path(f"{self._path}-wal").exists():
            with suppress(FileNotFoundError):
                return self._path.stat().st_mtime_ns
        return None

    def _create_file(self) -> None:
        from filelock import FileLock

        # SQLite does not wait for another process that is just turning a new file to WAL mode,
        # so the file gets its name only afterwards.
        draft = self._path.with_name("draft")
        with FileLock(self._path.with_name("draft.lock")):
            if not self._path.exists():
                with closing(sqlite3.connect(draft)) as database:
                    # A page of the usual size holds just one short document, and wastes half.
                    database.execute("PRAGMA page_size = 16384")
                    database.execute("PRAGMA journal_mode = WAL")
                # What a deleted index of this name left behind must not be replayed into this one.
                delete_database(self._path)
                draft.rename(self._path)

    def _layout(self, layout: int) -> SearchFields:
        if layout not in self._layouts:
            [(fields,)] = self.rows("SELECT fields FROM layouts WHERE layout = ?", layout)
            self._layouts[layout] = json.decode(fields, type=SearchFields)
        return self._layouts[layout]

    def _select(self, columns: str, ids: Sequence[str]) -> list[Any]:
        return self.rows_for(f"SELECT {columns} FROM documents WHERE id IN ({{}})", ids)

    def _insert(self, table: str, rows: Sequence[tuple[Any, ...]]) -> None:
        # executemany would have to win the GIL back from the crawl's threads after every row.
        for part in chunks(rows, _ROWS_PER_STATEMENT):
            marks = ",".join([f"({','.join('?' * len(part[0]))})"] * len(part))
            self.rows(f"INSERT INTO {table} VALUES {marks}", *chain.from_iterable(part))

    def rows(self, statement: str, *values: Any) -> list[Any]:
        with self._using():
            return self._database.execute(statement, values).fetchall()

    def rows_for(self, statement: str, keys: Sequence[Any], *values: Any) -> list[Any]:
        """As `rows`, with the keys in place of `{}`."""
        with self._using():
            return list(select_in(self._database.execute, statement, keys, *values))

    def first_rows(self, statement: str, *values: Any) -> list[Any]:
        """A few megabytes, by the third column. An open read keeps SQLite's log from emptying."""
        page, size = [], 0
        with self._using(), closing(self._database.execute(statement, values)) as rows:
            for row in rows:
                page.append(row)
                if (size := size + len(row[2])) > _BYTES_PER_READ:
                    break
        return page

    @contextmanager
    def _using(self) -> Iterator[None]:
        try:
            with self._lock:
                if self._is_closed:
                    # Another thread found it replaced.
                    raise self._replaced()
                yield
        except (sqlite3.OperationalError, OSError) as error:
            raise Unavailable(
                f"Cannot use the local index {self._path}: {error}."
                " Check that disk's space and permissions."
            ) from None
        except sqlite3.DatabaseError as error:
            if type(error) is not sqlite3.DatabaseError:
                raise
            raise UsageError(
                f"The local index {self._path} is damaged ({error}). Delete it and crawl again."
            ) from None


def _decode(source: bytes) -> dict[str, Any]:
    """One document that cannot be read must not keep the others from being found."""
    try:
        return _DECODER.decode(source)
    except (DecodeError, UnicodeError, RecursionError):
        return {}
