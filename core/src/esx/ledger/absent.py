"""The sweep's two temporary tables: `absent` resources, and the documents `to_delete`."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from esx.ledger.database import Table, prefix_range, uri_bytes, uri_text
from esx.ledger.documents import release_claims
from esx.ledger.schema import AGED, STALE

# Found through indices, so that the cost is that of the deletes and not of the ledger.
_UNWANTED = """(
    SELECT idx, id, resource, twin FROM documents INDEXED BY documents_unclaimed WHERE claimed = 0
    UNION ALL
    SELECT idx, id, resource, twin FROM documents WHERE resource IN absent AND claimed = 1
) d CROSS JOIN resources r ON r.id = d.resource"""
_DELETES_AT_ONCE = 1000


class AbsentResource(NamedTuple):
    row: int
    linked: bool


class Deletion(NamedTuple):
    index_name: str
    document_id: str
    uri: str


class Absent(Table):
    """The resources that this pass has not met, less those that it has reason to keep."""

    def reset(self, rows: Iterable[int]) -> None:
        """Begin with those of these rows that exist."""
        self._execute("CREATE TEMP TABLE IF NOT EXISTS absent (id INTEGER PRIMARY KEY)")
        self._execute("DELETE FROM absent")
        self._database.executemany(
            "INSERT INTO absent SELECT id FROM resources WHERE id = ?", ((row,) for row in rows)
        )

    def rows(self) -> list[int]:
        return self._database.column("SELECT id FROM absent")

    def any(self) -> bool:
        return bool(self._scalar("SELECT 1 FROM absent"))

    def keep(self, row: int) -> bool:
        """Take a resource off the list, and return whether it was on it."""
        return bool(self._execute("DELETE FROM absent WHERE id = ?", (row,)).rowcount)

    def keep_scope(self, source: int, scope: str) -> None:
        self._execute(
            "DELETE FROM absent WHERE id IN"
            " (SELECT id FROM resources WHERE source = ? AND uri BETWEEN ? AND ?)",
            (source, *prefix_range(scope)),
        )

    def keep_other_sources(self, sources: Collection[int]) -> None:
        self._execute(
            "DELETE FROM absent WHERE id IN"
            f" (SELECT id FROM resources WHERE source NOT IN ({_listed(sources)}))"
        )

    def kept_with_links(self) -> list[int]:
        query = "SELECT id FROM resources WHERE links IS NOT NULL AND id NOT IN absent"
        return self._database.column(query)

    def with_documents(self, source: int) -> list[AbsentResource]:
        rows = self._execute(
            "SELECT id, linked FROM absent CROSS JOIN resources r USING (id) WHERE source = ?"
            " AND EXISTS (SELECT 1 FROM documents WHERE resource = r.id AND claimed = 1)",
            (source,),
        )
        return [AbsentResource(row, bool(linked)) for row, linked in rows]

    def anything_present(self, source: int, scope: str) -> bool:
        """Whether this pass found a resource in a scope, even one that failed or was excluded now.

        What was always skipped, such as a hidden file, does not count.
        """
        query = """
            SELECT 1 FROM resources r
            WHERE source = ? AND uri BETWEEN ? AND ? AND id NOT IN absent
            AND outcome IS NOT 'gone' AND (
                outcome IS NOT 'skipped' OR version IS NOT NULL
                OR EXISTS (SELECT 1 FROM documents WHERE resource = r.id)
            )
        """
        return bool(self._scalar(query, source, *prefix_range(scope)))

    def was_skipped(self, source: int, uri: str) -> bool:
        query = (
            "SELECT 1 FROM resources WHERE source = ? AND uri = ?"
            " AND outcome = 'skipped' AND id NOT IN absent"
        )
        return bool(self._scalar(query, source, uri_bytes(uri)))

    def count_documents(self, source: int, scope: str) -> int:
        query = (
            "SELECT count(*) FROM resources r CROSS JOIN documents d ON d.resource = r.id"
            " WHERE r.source = ? AND r.uri BETWEEN ? AND ? AND r.id IN absent"
        )
        return int(self._scalar(query, source, *prefix_range(scope)))

    def deletes(self) -> dict[int, int]:
        """By source, the number of documents that are unclaimed or whose resource is absent."""
        return dict(self._execute(f"SELECT r.source, count(*) FROM {_UNWANTED} GROUP BY r.source"))

    def count_with_successors(self, source: int) -> int:
        """Documents to delete whose place another resource will take, as when a file moves."""
        query = f"""
            SELECT count(*) FROM {_UNWANTED} WHERE r.source = ? AND (
                (d.idx, d.id) IN (SELECT idx, id FROM rivals WHERE resource NOT IN absent)
                OR EXISTS (
                    SELECT 1 FROM rivals v
                    WHERE v.twin = d.twin AND v.resource != d.resource AND v.resource NOT IN absent
                )
            )
        """
        return int(self._scalar(query, source))

    def release(self) -> None:
        self._execute(f"UPDATE resources SET {STALE}, links = NULL WHERE id IN absent")
        release_claims(self._database, None)

    def begin_deletes(
        self, kept_scopes: Iterable[tuple[int, str]], *, only_dropped: bool = False
    ) -> Iterator[list[Deletion]]:
        """Page through the unclaimed documents that can go, which become uncertain at once.

        Three kinds stay for now, since deleting them would lose content: those of a resource
        whose new documents were refused; a duplicate, until its other copy is in the index; and
        one whose id passes to a resource that could not be read.
        """
        self._execute("DROP TABLE IF EXISTS to_delete")
        self._execute(
            f"""
            CREATE TEMP TABLE to_delete AS
            SELECT d.idx, d.id, r.uri, r.source
            FROM documents d INDEXED BY documents_unclaimed
            CROSS JOIN resources r ON r.id = d.resource
            WHERE d.claimed = 0 {"AND d.dropped" if only_dropped else ""}
            AND (r.error IS NULL OR r.id IN absent OR d.dropped = {AGED})
            AND (
                NOT EXISTS (SELECT 1 FROM rivals v WHERE v.twin = d.twin)
                OR EXISTS (
                    SELECT 1 FROM documents t
                    WHERE t.twin = d.twin AND t.claimed AND t.digest IS NOT NULL
                )
            )
            AND (d.idx, d.id) NOT IN (SELECT idx, id FROM rivals WHERE id IS NOT NULL)
            """
        )
        self._database.executemany(
            "DELETE FROM to_delete WHERE source = ? AND uri BETWEEN ? AND ?",
            [(source, *prefix_range(scope)) for source, scope in kept_scopes],
        )
        self._execute(
            "UPDATE documents SET digest = NULL WHERE (idx, id) IN (SELECT idx, id FROM to_delete)"
        )
        last, query = 0, "SELECT rowid, idx, id, uri FROM to_delete WHERE rowid > ? LIMIT ?"
        while page := self._execute(query, (last, _DELETES_AT_ONCE)).fetchall():
            yield [Deletion(index, key, uri_text(uri)) for _, index, key, uri in page]
            last = page[-1][0]

    def forget(self) -> None:
        """Remove the absent resources that have no documents left."""
        self._execute("DELETE FROM retries WHERE resource IN absent")
        self._execute(
            "DELETE FROM resources WHERE id IN absent"
            " AND NOT EXISTS (SELECT 1 FROM documents WHERE resource = resources.id)"
        )
        release_claims(self._database, None, keep_documents=True)


def _listed(numbers: Iterable[int]) -> str:
    return ",".join(map(str, numbers))
