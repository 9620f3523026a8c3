"""Documents that were not written, since another resource holds their id or duplicate key."""

from typing import NamedTuple

from esx.ledger.database import Table, uri_text


class Candidate(NamedTuple):
    """A resource that waits for a `place`: a duplicate key, or an id that is now free.

    `holder` is the URI of a resource that still holds the duplicate key, if one does.
    """

    place: str
    row: int
    uri: str
    holder: str | None


class IdConflict(NamedTuple):
    row: int
    uri: str
    document_id: str
    holder: str


class Conflicts(Table):
    def any(self) -> bool:
        return bool(self._scalar("SELECT 1 FROM rivals"))

    def add_by_id(self, row: int, index: str, key: str, digest: str) -> None:
        self._execute(
            "INSERT INTO rivals (resource, idx, id, digest) VALUES (?, ?, ?, ?)",
            (row, index, key, digest),
        )

    def add_by_duplicate_key(self, row: int, duplicate_key: str) -> None:
        self._execute("INSERT INTO rivals (resource, twin) VALUES (?, ?)", (row, duplicate_key))

    def candidates(self) -> list[Candidate]:
        """For the sweep, to which an absent resource holds nothing."""
        rows = self._execute(
            """
            SELECT coalesce(v.twin, v.idx || '/' || v.id), r.id, r.uri, (
                SELECT h.uri FROM documents d JOIN resources h ON h.id = d.resource
                WHERE d.twin = v.twin AND d.claimed AND d.resource NOT IN absent
            )
            FROM rivals v JOIN resources r ON r.id = v.resource
            WHERE r.error IS NULL AND NOT EXISTS (
                SELECT 1 FROM documents d
                WHERE d.idx = v.idx AND d.id = v.id AND d.claimed AND d.resource NOT IN absent
            )
            """
        )
        return [
            Candidate(place, row, uri_text(uri), holder and uri_text(holder))
            for place, row, uri, holder in rows
        ]

    def by_id(self) -> list[IdConflict]:
        """Resources that want an id under which another has different content."""
        rows = self._execute(
            """
            SELECT r.id, r.uri, v.id, holder.uri
            FROM rivals v
            JOIN documents d ON d.idx = v.idx AND d.id = v.id AND d.digest IS NOT v.digest
            JOIN resources r ON r.id = v.resource
            JOIN resources holder ON holder.id = d.resource
            WHERE r.error IS NULL AND d.twin IS NULL
            GROUP BY r.id
            """
        )
        return [
            IdConflict(row, uri_text(uri), key, uri_text(holder)) for row, uri, key, holder in rows
        ]
