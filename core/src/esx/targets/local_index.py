"""One embedded index: a SQLite file with the documents and an FTS5 index of their words."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import json

from esx.chunking import chunks
from esx.errors import Unavailable, UsageError
from esx.model import Stamp
from esx.state import home, open_database, state_folder
from esx.targets.analysis import FOLDING, fold
from esx.targets.fields import SearchFields
from esx.targets.ownership import Stamped

FORMAT = 1
# `words` keeps no copy of the text: a delete works it out again from the source and the layout
# that it was written with. Numbers are never reused, so words left behind could match nothing.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS about (identity TEXT NOT NULL, meta BLOB NOT NULL);
INSERT INTO about SELECT hex(randomblob(12)), '{}' WHERE NOT EXISTS (SELECT 1 FROM about);
CREATE TABLE IF NOT EXISTS jobs (name TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS layouts (
    layout INTEGER PRIMARY KEY, fields BLOB NOT NULL, folding TEXT NOT NULL,
    UNIQUE (fields, folding)
);
CREATE TABLE IF NOT EXISTS documents (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, owner TEXT,
    routed INTEGER NOT NULL, layout INTEGER NOT NULL, source BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS owners ON documents (owner, routed);
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5 (
    title, text, content = '', tokenize = "unicode61 remove_diacritics 0 categories 'L* N* Co M*'"
);
INSERT INTO words (words, rank) VALUES ('hashsize', 16777216);
INSERT INTO words (words, rank) VALUES ('automerge', 8)
"""
_OWNED = "owner >= ?1 AND owner < ?1 || char(1114111)"
_ROWS_PER_STATEMENT = 2000


class StoredDocument(NamedTuple):
    """A document that is ready to be stored."""

    id: str
    owner: str | None
    routed: bool
    source: bytes
    words: tuple[str, str]


def prepare_document(id: str, source: bytes, fields: SearchFields) -> StoredDocument:
    document = json.decode(source, type=dict)
    stamp = document.get("esx") or {}
    return StoredDocument(
        id, stamp.get("owner"), "index" in stamp, source, _words(document, fields)
    )


def _words(document: dict[str, Any], fields: SearchFields) -> tuple[str, str]:
    return fold("\n".join(fields.titles(document))), fold("\n".join(fields.texts(document)))


def index_path(name: str) -> Path:
    return home() / "local" / f"{name}.sqlite"


def index_names() -> list[str]:
    return sorted(path.stem for path in (home() / "local").glob("*.sqlite"))


class LocalIndex:
    """All the SQL about one embedded index.

    Threads may share one, and processes may each have the same file open. A layout is the set of
    fields, and the folding, with which a document's words were indexed.
    """

    def __init__(self, name: str, *, create: bool) -> None:
        self.name = name
        self._path = index_path(name)
        self._lock = threading.RLock()
        self._layouts: dict[int, tuple[SearchFields, str]] = {}
        if create:
            state_folder("local")
        with self._using():
            self._database = self._connect(create)
            # The ledger trusts an acknowledgement, even after a power cut.
            self._database.execute("PRAGMA synchronous = FULL")
            self._database.execute("PRAGMA cache_size = -16000")
            # A batch's undo log is small, and needs no room on another disk.
            self._database.execute("PRAGMA temp_store = MEMORY")
            self._database.execute("PRAGMA wal_autocheckpoint = 2000")

    def close(self) -> None:
        with self._lock:
            self._database.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._using(), self._database:
            self._database.execute("BEGIN IMMEDIATE")
            yield

    def identity(self) -> str:
        return str(self._rows("SELECT identity FROM about")[0][0])

    def meta(self) -> dict[str, Any]:
        return json.decode(self._rows("SELECT meta FROM about")[0][0], type=dict)

    def jobs(self) -> list[str]:
        return [name for (name,) in self._rows("SELECT name FROM jobs")]

    def register(self, job: str, fields: SearchFields, meta: dict[str, Any]) -> int:
        """Note a job that is about to write, and return the number of its layout."""
        layout = (json.encode(fields), FOLDING)
        with self.transaction():
            self._rows("UPDATE about SET meta = ?", json.encode(self.meta() | meta))
            self._rows("INSERT OR IGNORE INTO jobs VALUES (?)", job)
            self._rows("INSERT OR IGNORE INTO layouts VALUES (NULL, ?, ?)", *layout)
            found = self._rows(
                "SELECT layout FROM layouts WHERE (fields, folding) = (?, ?)", *layout
            )
        return int(found[0][0])

    def count(self, prefix: str) -> int:
        return int(self._rows(f"SELECT count(*) FROM documents WHERE {_OWNED}", prefix)[0][0])

    def sum_of_numbers(self, prefix: str) -> int:
        return int(self._rows(f"SELECT total(number) FROM documents WHERE {_OWNED}", prefix)[0][0])

    def has_routed(self, prefix: str) -> bool:
        return bool(
            self._rows(f"SELECT 1 FROM documents WHERE {_OWNED} AND routed LIMIT 1", prefix)
        )

    def stamps(self, prefix: str) -> Iterator[tuple[str, Stamp]]:
        decode = json.Decoder(Stamped).decode
        with self._using():
            rows = self._database.execute(
                f"SELECT id, source FROM documents WHERE {_OWNED}", (prefix,)
            )
        while True:
            with self._using():
                page = [(id, decode(source).esx) for id, source in islice(rows, 1000)]
            if not page:
                return
            yield from page

    def sources(self) -> dict[str, dict[str, Any]]:
        """Every document by its id, all in memory."""
        rows = self._rows("SELECT id, source FROM documents")
        return {id: json.decode(source) for id, source in rows}

    def read(self, ids: Sequence[str]) -> dict[str, bytes]:
        return dict(self._select("id, CAST(source AS BLOB)", ids))

    def owners(self, ids: Sequence[str]) -> dict[str, str | None]:
        """The owner of each of these ids that is present."""
        return dict(self._select("id, owner", ids))

    def delete(self, ids: Sequence[str]) -> None:
        rows = sorted(self._select("number, layout, source", ids))
        stale = []
        for number, layout, source in rows:
            fields, folding = self._layout(layout)
            if folding == FOLDING:
                stale.append(("delete", number, *_words(json.decode(source), fields)))
        self._insert("words (words, rowid, title, text)", stale)
        self._rows(
            "DELETE FROM documents WHERE number IN (SELECT value FROM json_each(?))",
            json.encode([row[0] for row in rows]).decode(),
        )

    def add(self, entries: Sequence[StoredDocument], layout: int) -> None:
        last = self._rows("SELECT coalesce(max(seq), 0) FROM sqlite_sequence")[0][0]
        numbered = list(enumerate(entries, last + 1))
        self._insert(
            "documents",
            [
                (n, entry.id, entry.owner, entry.routed, layout, entry.source)
                for n, entry in numbered
            ],
        )
        self._insert("words (rowid, title, text)", [(n, *entry.words) for n, entry in numbered])

    def best(
        self, expression: str, limit: int
    ) -> list[tuple[str, float, dict[str, Any], SearchFields]]:
        """The id, score, source and fields of the best matches of an FTS5 expression."""
        wanted = limit
        # Words that outlived their document take up places, so ask again until there are enough.
        while True:
            ranked = self._rows(
                "SELECT id, score, source, layout FROM ("
                " SELECT rowid, -bm25(words, 4, 1) AS score FROM words WHERE words MATCH ?"
                " ORDER BY score DESC LIMIT ?"
                ") AS top LEFT JOIN documents ON number = top.rowid ORDER BY score DESC",
                expression,
                wanted,
            )
            found = [row for row in ranked if row[0] is not None][:limit]
            if len(found) == limit or len(ranked) < wanted:
                break
            wanted *= 4
        return [
            (id, score, json.decode(source), self._layout(layout)[0])
            for id, score, source, layout in found
        ]

    def _connect(self, create: bool) -> sqlite3.Connection:
        if create and not self._path.exists():
            self._create_file()
        return open_database(self._path, _SCHEMA, FORMAT, create=False)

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
                for suffix in ("-wal", "-shm"):
                    Path(f"{self._path}{suffix}").unlink(missing_ok=True)
                draft.rename(self._path)

    def _layout(self, layout: int) -> tuple[SearchFields, str]:
        if layout not in self._layouts:
            [(fields, folding)] = self._rows(
                "SELECT fields, folding FROM layouts WHERE layout = ?", layout
            )
            self._layouts[layout] = json.decode(fields, type=SearchFields), folding
        return self._layouts[layout]

    def _select(self, columns: str, ids: Sequence[str]) -> Iterator[Any]:
        for part in chunks(ids, _ROWS_PER_STATEMENT):
            marks = ",".join("?" * len(part))
            yield from self._rows(f"SELECT {columns} FROM documents WHERE id IN ({marks})", *part)

    def _insert(self, table: str, rows: Sequence[tuple[Any, ...]]) -> None:
        # executemany would have to win the GIL back from the crawl's threads after every row.
        for part in chunks(rows, _ROWS_PER_STATEMENT):
            marks = ",".join([f"({','.join('?' * len(part[0]))})"] * len(part))
            self._rows(f"INSERT INTO {table} VALUES {marks}", *chain.from_iterable(part))

    def _rows(self, statement: str, *values: Any) -> list[Any]:
        with self._using():
            return self._database.execute(statement, values).fetchall()

    @contextmanager
    def _using(self) -> Iterator[None]:
        try:
            with self._lock:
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
