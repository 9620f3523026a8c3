"""Documents: which resource claims each id, and what the index holds under it."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from esx.ledger.database import Database, Table, uri_bytes, uri_text
from esx.ledger.schema import STALE

# How many deletions `esx why` can recall.
_REMOVALS_KEPT = 100_000


class Holder(NamedTuple):
    """The resource on record for a document. Unless it is `claimed`, the sweep deletes it."""

    row: int
    claimed: bool
    digest: str | None
    readers: int | None
    readers_from: str | None


class Duplicate(NamedTuple):
    """The resource that holds the document with some duplicate key."""

    row: int
    uri: str
    document_id: str


def release_claims(database: Database, row: int | None, *, keep_documents: bool = False) -> None:
    """Give up the documents and conflicts of one resource, or with None of all absent ones."""
    chosen, parameters = ("IN absent", ()) if row is None else ("= ?", (row,))
    if not keep_documents:
        database.execute(
            f"UPDATE documents SET claimed = 0 WHERE resource {chosen} AND claimed = 1", parameters
        )
    database.execute(f"DELETE FROM rivals WHERE resource {chosen}", parameters)


def subtract_from_counts(database: Database, documents: str, parameters: Any) -> None:
    """Take documents, given as `FROM documents WHERE ...`, off their resources' counts."""
    database.execute(
        "UPDATE resources SET documents = max(documents - gone, 0)"
        f" FROM (SELECT resource, count(*) AS gone {documents} AND claimed GROUP BY resource)"
        " WHERE id = resource",
        parameters,
    )


class Documents(Table):
    """A document is known by its index, which is empty for the job's own, and its id."""

    def count(self, *, at_most: int | None = None) -> int:
        if at_most is None:
            return int(self._scalar("SELECT count(*) FROM documents"))
        return int(self._scalar("SELECT count(*) FROM (SELECT 1 FROM documents LIMIT ?)", at_most))

    def count_in(self, index: str) -> int:
        """SQLite counts a whole table by its pages, and anything less row by row."""
        if index:
            return int(self._scalar("SELECT count(*) FROM documents WHERE idx = ?", index))
        return self.count() - int(self._scalar("SELECT count(*) FROM documents WHERE idx > ''"))

    def count_of(self, rows: Sequence[int]) -> int:
        query = "SELECT count(*) FROM documents WHERE resource IN ({})"
        return sum(count for (count,) in self._database.select_in(query, rows))

    def bounds(self, index: str) -> tuple[int, int]:
        """How many documents an index certainly holds, and how many it may hold."""
        query = "SELECT count(digest), count(*) FROM documents WHERE idx = ?"
        certain, possible = self._execute(query, (index,)).fetchone()
        return certain, possible

    def ids(self, *, only_uncertain: bool = False) -> list[tuple[str, str]]:
        """The index and id of each document."""
        query = "SELECT idx, id FROM documents WHERE NOT ? OR digest IS NULL"
        return self._execute(query, (only_uncertain,)).fetchall()

    def any_of(self, row: int) -> bool:
        return bool(self._scalar("SELECT 1 FROM documents WHERE resource = ?", row))

    def any_claimed(self, row: int) -> bool:
        return bool(self._scalar("SELECT 1 FROM documents WHERE resource = ? AND claimed", row))

    def any_unclaimed(self) -> bool:
        return bool(self._scalar("SELECT 1 FROM documents WHERE claimed = 0"))

    def holder(self, index: str, key: str) -> Holder | None:
        found = self._execute(
            "SELECT resource, claimed, digest, readers, readers_from FROM documents"
            " WHERE idx = ? AND id = ?",
            (index, key),
        ).fetchone()
        return Holder(*found) if found else None

    def duplicate(self, duplicate_key: str, row: int) -> Duplicate | None:
        """The resource other than `row` that claims a document with this key."""
        found = self._execute(
            "SELECT r.id, r.uri, d.id FROM documents d JOIN resources r ON r.id = d.resource"
            " WHERE d.twin = ? AND d.claimed AND d.resource != ?",
            (duplicate_key, row),
        ).fetchone()
        return Duplicate(found[0], uri_text(found[1]), found[2]) if found else None

    def would_change(self, row: int, digest: str | None, duplicate_key: str | None) -> bool:
        """Whether a resource claims a document other than this one. No digest means none."""
        query = """
            SELECT 1 FROM documents WHERE resource = :row AND claimed = 1 AND (
                :digest IS NULL OR digest IS NOT :digest AND (twin IS NULL OR twin IS NOT :key)
            )
        """
        values = {"row": row, "digest": digest, "key": duplicate_key}
        return self._execute(query, values).fetchone() is not None

    def claim(
        self,
        index: str,
        key: str,
        row: int,
        digest: str,
        duplicate_key: str | None,
        readers: tuple[int | None, str | None] = (0, None),
    ) -> None:
        """`readers` are their number, and where they are from."""
        self._execute(
            "INSERT INTO documents (idx, id, resource, digest, twin, readers, readers_from)"
            " VALUES (?, ?, ?, ?, ?, ?, ?)"
            " ON CONFLICT (idx, id) DO UPDATE SET resource = excluded.resource, claimed = 1,"
            " digest = excluded.digest, twin = excluded.twin, dropped = 0,"
            " readers = excluded.readers, readers_from = excluded.readers_from,"
            " arrived = arrived AND NOT dropped",
            (index, key, row, digest, duplicate_key, *readers),
        )

    def give_up(self, key: str, row: int) -> None:
        """Another resource takes this document. Should this one turn up, it is read again."""
        self._execute("UPDATE documents SET claimed = 0 WHERE idx = '' AND id = ?", (key,))
        self._execute(
            f"UPDATE resources SET {STALE}, documents = max(documents - 1, 0) WHERE id = ?", (row,)
        )

    def mark_dropped(self, row: int, keys: Iterable[str]) -> None:
        """A resource still gives these ids, so what it has released under them is unwanted."""
        self._database.executemany(
            "UPDATE documents SET dropped = 1"
            " WHERE idx IN (SELECT name FROM indices) AND id = ? AND resource = ? AND NOT claimed",
            [(key, row) for key in keys],
        )

    def set_duplicate_key(self, index: str, key: str, digest: str, duplicate_key: str) -> None:
        self._execute(
            "UPDATE documents SET twin = ? WHERE idx = ? AND id = ? AND digest = ?",
            (duplicate_key, index, key, digest),
        )

    def supersede(self, row: int, duplicate_key: str, reason: str) -> int:
        """Release a resource's documents with this key, and return how many."""
        released = self._execute(
            "UPDATE documents SET claimed = 0 WHERE resource = ? AND twin = ?", (row, duplicate_key)
        ).rowcount
        self._execute(
            """
            UPDATE resources SET
                documents = max(documents - :released, 0),
                outcome = iif(documents > :released, outcome, 'skipped'),
                reason = :reason
            WHERE id = :row
            """,
            {"row": row, "released": released, "reason": reason},
        )
        return released

    def mark_uncertain(self, index: str, key: str) -> None:
        self._execute("UPDATE documents SET digest = NULL WHERE idx = ? AND id = ?", (index, key))

    def mark_all_uncertain(self) -> None:
        self._execute("UPDATE documents SET digest = NULL, arrived = 0")

    def mark_all_present(self) -> None:
        """The uncertain documents are known to exist, though not what they hold."""
        self._execute("UPDATE documents SET digest = '' WHERE digest IS NULL")

    def remove(self, index: str, key: str) -> None:
        """The target has acknowledged the delete."""
        self._execute("DELETE FROM documents WHERE idx = ? AND id = ?", (index, key))

    def log_removal(self, uri: str, now: float) -> None:
        self._execute("INSERT OR REPLACE INTO removed VALUES (?, ?)", (uri_bytes(uri), now))

    def trim_removals(self) -> None:
        self._execute(
            "DELETE FROM removed WHERE rowid <= (SELECT max(rowid) FROM removed) - ?",
            (_REMOVALS_KEPT,),
        )
