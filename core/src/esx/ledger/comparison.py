"""Make the ledger agree with what an index really holds."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from esx.ledger.database import Table, uri_bytes
from esx.ledger.documents import subtract_from_counts
from esx.ledger.schema import STALE

_DIFFERS = "idx = ? AND digest IS NOT (SELECT digest FROM found WHERE found.id = documents.id)"
_MISSING = "FROM documents WHERE idx = ? AND id NOT IN (SELECT id FROM found)"


class FoundDocument(NamedTuple):
    """A document in the index, as its stamp describes it."""

    document_id: str
    source: int
    uri: str
    version: str | None
    digest: str | None
    linked: bool
    truncated: bool
    warning: str | None = None
    note: str | None = None
    readers: int = 0
    readers_from: str | None = None


class Comparison(Table):
    """Call `load`, then `drop_missing`, then `adopt`. They share the temporary table `found`."""

    def load(self, documents: Iterable[FoundDocument]) -> None:
        self._execute(
            "CREATE TEMP TABLE found"
            " (id TEXT PRIMARY KEY, source, uri, version, digest, linked, truncated, warning, note,"
            " readers, readers_from) WITHOUT ROWID"
        )
        # Not `executemany`: the caller registers sources while it yields.
        for key, source, uri, *rest in documents:
            self._execute(
                "INSERT OR REPLACE INTO found VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (key, source, uri_bytes(uri), *rest),
            )

    def differs(self, index: str) -> bool:
        """Whether the index has an unknown document, or lacks one as it was acknowledged."""
        query = (
            f"SELECT 1 FROM documents WHERE digest IS NOT NULL AND {_DIFFERS} UNION ALL"
            " SELECT 1 FROM found WHERE id NOT IN (SELECT id FROM documents WHERE idx = ?)"
        )
        return bool(self._scalar(query, index, index))

    def drop_missing(self, index: str) -> int:
        """Have what is missing or different read again, and return how many were lost."""
        self._execute(
            f"UPDATE resources SET {STALE}"
            f" WHERE id IN (SELECT resource FROM documents WHERE claimed AND {_DIFFERS})",
            (index,),
        )
        # What a killed run was still sending has no digest, and is no loss.
        lost = int(self._scalar(f"SELECT count(digest) {_MISSING}", index))
        subtract_from_counts(self._database, _MISSING, (index,))
        self._execute(f"DELETE {_MISSING}", (index,))
        self._execute(f"UPDATE documents SET digest = NULL WHERE {_DIFFERS}", (index,))
        return lost

    def adopt(self, index: str) -> int:
        """Record the documents that the ledger did not know, and return how many.

        A stamp's version is trusted only for a resource that is new here and gave exactly that
        document. Its kind is left empty, since stamps do not say what kind of file it was.
        """
        notes = self._execute(
            "SELECT source, uri, json_group_array(note) FROM found f WHERE note IS NOT NULL"
            " AND digest IS NOT (SELECT digest FROM documents WHERE idx = ? AND id = f.id)"
            " GROUP BY uri, source",
            (index,),
        ).fetchall()
        self._adopt_readers(index)
        self._execute(
            "DELETE FROM found WHERE id IN (SELECT id FROM documents WHERE idx = ?)", (index,)
        )
        self._execute(
            f"""
            INSERT INTO resources (
                source, uri, version, outcome, documents, kind, linked, truncated, warning,
                readers_due
            )
            SELECT source, uri, iif(count(*) = 1, version, NULL), 'indexed', count(*), '',
                max(linked), max(truncated), max(warning), 1
            FROM found WHERE true GROUP BY uri, source
            ON CONFLICT (uri, source) DO UPDATE SET {STALE}, reason = NULL, readers_due = 1
            """
        )
        adopted = self._execute(
            "INSERT INTO documents (idx, id, resource, digest, readers, readers_from)"
            " SELECT ?, f.id, r.id, f.digest, f.readers, f.readers_from"
            " FROM found f JOIN resources r USING (uri, source)",
            (index,),
        ).rowcount
        self._execute("DROP TABLE found")
        for source, uri, found in notes:
            self._add_notes(source, uri, json.loads(found))
        return adopted

    def _adopt_readers(self, index: str) -> None:
        """Another ledger, or a backup of the index, may have left a document with other readers."""
        changed = self._execute(
            "UPDATE documents SET readers = f.readers, readers_from = f.readers_from FROM found f"
            " WHERE idx = ? AND documents.id = f.id AND documents.readers IS NOT f.readers"
            " RETURNING resource",
            (index,),
        ).fetchall()
        self._database.executemany("UPDATE resources SET readers_due = 1 WHERE id = ?", changed)

    def _add_notes(self, source: int, uri: bytes, notes: list[str]) -> None:
        """Hand a connector what it stored with documents that this ledger did not write."""
        where = "WHERE uri = ? AND source = ?"
        stored = self._scalar(f"SELECT max(memo) FROM resources {where}", uri, source)
        memo = json.loads(stored or "{}")
        memo["notes"] = list(dict.fromkeys([*memo.get("notes", ()), *notes]))
        self._execute(f"UPDATE resources SET memo = ? {where}", (json.dumps(memo), uri, source))
