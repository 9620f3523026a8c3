"""Documents that somebody deleted from the index of a job that never deletes."""

from collections.abc import Iterable

from esx.ledger.database import Table
from esx.ledger.documents import subtract_from_counts
from esx.ledger.schema import STALE

# A document that was never acknowledged or seen may not have arrived, and a dropped one was esx's
# to delete.
_DELETED = (
    "FROM documents WHERE idx = :index AND (digest != '' OR arrived) AND NOT dropped"
    " AND id NOT IN present"
)


class Expired(Table):
    def has(self, index: str, key: str) -> bool:
        return bool(self._scalar("SELECT 1 FROM expired WHERE idx = ? AND id = ?", index, key))

    def note_arrivals(self, row: int) -> None:
        """Before a resource is written again: a kill would cost its documents their digests."""
        self._execute(
            "UPDATE documents SET arrived = 1 WHERE resource = :row AND digest != ''"
            " AND NOT arrived AND NOT (SELECT pending FROM resources WHERE id = :row)",
            {"row": row},
        )

    def add_missing(self, index: str, present: Iterable[str]) -> int:
        """Move here the index's documents that are not among these ids, and return how many."""
        values = {"index": index}
        self._execute("CREATE TEMP TABLE present (id TEXT PRIMARY KEY) WITHOUT ROWID")
        self._database.executemany("REPLACE INTO present VALUES (?)", ((key,) for key in present))
        self._execute("DELETE FROM expired WHERE idx = :index AND id IN present", values)
        self._execute(
            "UPDATE documents SET arrived = 1"
            " WHERE idx = :index AND digest IS NULL AND id IN present",
            values,
        )
        self._execute(f"REPLACE INTO expired SELECT idx, id {_DELETED}", values)
        subtract_from_counts(self._database, _DELETED, values)
        moved = self._execute(f"DELETE {_DELETED}", values).rowcount
        self._execute("DROP TABLE present")
        return moved

    def forget(self, index: str | None = None) -> None:
        """Let the expired documents of one index, or of all, be sent again."""
        query = "DELETE FROM expired WHERE :index IS NULL OR idx = :index"
        if self._execute(query, {"index": index}).rowcount:
            self._execute(f"UPDATE resources SET {STALE}")
