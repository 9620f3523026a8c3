"""When each document was first seen, and how old it is. A row outlasts its document."""

from typing import NamedTuple

from esx.ledger.database import Table
from esx.ledger.documents import subtract_from_counts
from esx.ledger.schema import AGED

_OLD = "FROM documents WHERE id IN (SELECT id FROM ages WHERE dated < :cutoff)"


class Age(NamedTuple):
    """`dated` is the earlier of the document's own date and `first_seen`."""

    first_seen: float
    dated: float


class Ages(Table):
    def get(self, key: str) -> Age | None:
        query = "SELECT first_seen, dated FROM ages WHERE id = ?"
        found = self._execute(query, (key,)).fetchone()
        return Age(*found) if found else None

    def set(self, key: str, age: Age) -> None:
        self._execute("REPLACE INTO ages VALUES (?, ?, ?)", (key, *age))

    def unknown(self) -> list[tuple[str, str]]:
        """The index and id of each document that has no age yet."""
        query = "SELECT idx, id FROM documents WHERE id NOT IN (SELECT id FROM ages) ORDER BY idx"
        return self._execute(query).fetchall()

    def count_older(self, cutoff: float) -> int:
        return int(self._execute(f"SELECT count(*) {_OLD}", {"cutoff": cutoff}).fetchone()[0])

    def release_older(self, cutoff: float) -> None:
        """Leave these documents to the sweep."""
        values = {"cutoff": cutoff}
        subtract_from_counts(self._database, _OLD, values)
        self._execute(
            f"UPDATE documents SET claimed = 0, dropped = {AGED} WHERE id IN (SELECT id {_OLD})",
            values,
        )
