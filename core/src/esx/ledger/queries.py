"""What `esx status` and `esx why` ask. Nothing here writes."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from esx.ledger.database import Database, Table, prefix_range, uri_bytes, uri_text

_INDEXED = (
    "SELECT r.uri, r.version, s.owner, s.label"
    " FROM resources r CROSS JOIN sources s ON s.id = r.source WHERE r.documents"
)


class ResourceState(NamedTuple):
    outcome: str | None
    reason: str | None
    error: str | None
    documents: int
    written: float | None
    warning: str | None
    truncated: bool
    pending: bool
    kind: str | None


class Trouble(NamedTuple):
    uri: str
    error: str | None
    warning: str | None
    truncated: bool


class Indexed(NamedTuple):
    uri: str
    version: str | None
    owner: str
    label: str | None


class FolderTotals(NamedTuple):
    resources: int
    documents: int
    failed: int


class Queries(Table):
    def __init__(self, database: Database) -> None:
        super().__init__(database)
        self.unlimit()

    def unlimit(self) -> None:
        self._document = self._resource = "true"

    def limit(self, numbers: Collection[int], *, undocumented: bool | None) -> None:
        """From now on, count and name only what has one of these numbers as its readers.

        A resource goes by its documents. Without any, it goes by `undocumented` or its listing.
        """
        self._document = allowed = f"coalesce(readers, 0) IN ({','.join(map(str, numbers))})"
        self._resource = f"""coalesce(
            (SELECT min({allowed}) FROM documents WHERE resource = resources.id),
            {allowed if undocumented is None else undocumented}
        )"""

    def count_documents(self) -> int:
        """Those that are certainly in the index."""
        return int(self._scalar(f"SELECT count(digest) FROM documents WHERE {self._document}"))

    def is_hidden(self, uri: str) -> bool:
        """Whether `limit` hides a resource that has documents."""
        query = (
            f"SELECT 1 FROM resources WHERE uri = ? AND NOT {self._resource}"
            " AND EXISTS (SELECT 1 FROM documents WHERE resource = resources.id)"
        )
        return bool(self._scalar(query, uri_bytes(uri)))

    def troubles(self) -> Iterator[Trouble]:
        rows = self._execute(
            "SELECT uri, error, warning, truncated FROM resources"
            f" WHERE (error IS NOT NULL OR warning IS NOT NULL OR truncated) AND {self._resource}"
        )
        return (Trouble(uri_text(uri), *rest) for uri, *rest in rows)

    def sample(self, size: int) -> list[Indexed]:
        """Some resources that have documents: the first and the last that were found."""
        query = f"{_INDEXED} ORDER BY r.id {{}} LIMIT ?"
        rows = {
            row
            for order in ("ASC", "DESC")
            for row in self._execute(query.format(order), (size // 2,))
        }
        return [Indexed(uri_text(uri), *rest) for uri, *rest in rows]

    def indexed(self, uri: str) -> Indexed | None:
        row = self._execute(f"{_INDEXED} AND r.uri = ?", (uri_bytes(uri),)).fetchone()
        return Indexed(uri, *row[1:]) if row else None

    def resource(self, uri: str) -> ResourceState | None:
        row = self._execute(
            "SELECT outcome, reason, error, documents, written, warning, truncated, pending, kind"
            f" FROM resources WHERE uri = ? AND {self._resource} ORDER BY documents DESC",
            (uri_bytes(uri),),
        ).fetchone()
        return ResourceState(*row) if row else None

    def uri_of_document(self, key: str) -> str | None:
        uri = self._scalar(
            "SELECT r.uri FROM documents d JOIN resources r ON r.id = d.resource"
            " WHERE d.idx = '' AND d.id = ?",
            key,
        )
        return uri_text(uri) if uri else None

    def reason_for_skipping(self, folder: str) -> str | None:
        # A page may end in a slash too, but it has been fetched; a skipped folder has not.
        reason: str | None = self._scalar(
            "SELECT reason FROM resources"
            " WHERE uri = ? AND outcome = 'skipped' AND kind IS NULL AND checked IS NULL",
            uri_bytes(folder),
        )
        return reason

    def folder_totals(self, folder: str) -> FolderTotals:
        query = (
            "SELECT count(*), coalesce(sum(documents), 0), count(error)"
            f" FROM resources WHERE uri BETWEEN ? AND ? AND {self._resource}"
        )
        return FolderTotals(*self._execute(query, prefix_range(folder)).fetchone())

    def was_removed(self, uri: str) -> bool:
        return self._scalar("SELECT time FROM removed WHERE uri = ?", uri_bytes(uri)) is not None
