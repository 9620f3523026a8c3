"""What a pass that lists only changes needs: each source's cursor, and the resources to retry."""

from collections.abc import Collection, Iterable
from typing import Any

from esx.ledger.database import Table
from esx.ledger.meta import Meta


class Cursors(Meta):
    """A cursor is JSON, kept by the id of its source."""

    def all(self) -> dict[int, Any]:
        return {int(source): value for source, value in (self.get("cursors") or {}).items()}

    def save(self, source: int, value: Any) -> None:
        cursors = self.all() | {source: value}
        self.set("cursors", {key: each for key, each in cursors.items() if each is not None})

    def forget(self) -> None:
        """Have every source listed in full."""
        self._execute("DELETE FROM facts WHERE name = 'cursors'")

    def forget_unless(self, fingerprint: str) -> None:
        if self.get("cursors fingerprint") != fingerprint:
            self.forget()
            self.set("cursors fingerprint", fingerprint)


class Retries(Table):
    """Resources that are not as their source last gave them, each with the seed that it gave."""

    def add(self, row: int, seed: str | None) -> None:
        self._execute("REPLACE INTO retries VALUES (?, ?)", (row, seed))

    def rows(self) -> list[int]:
        return self._database.column("SELECT resource FROM retries")

    def due(self, sources: Collection[int], *, failed: bool) -> list[int]:
        """For the sweep: those that are not absent, and those that wait for an id or a key."""
        query = """
            SELECT r.id, r.source
            FROM (SELECT resource FROM retries WHERE ? UNION SELECT resource FROM rivals)
            CROSS JOIN resources r ON r.id = resource WHERE r.id NOT IN absent
        """
        return [row for row, source in self._execute(query, (failed,)) if source in sources]

    def seed(self, row: int) -> str | None:
        seed: str | None = self._scalar("SELECT seed FROM retries WHERE resource = ?", row)
        return seed

    def settle(self, rows: Iterable[int]) -> None:
        """Drop these, but for those that still fail, wait, or are indexed by name only."""
        self._database.executemany(
            "DELETE FROM retries WHERE resource = ?1 AND NOT EXISTS (SELECT 1 FROM resources"
            " WHERE id = ?1 AND (error IS NOT NULL OR strikes AND outcome = 'indexed'))"
            " AND NOT EXISTS (SELECT 1 FROM rivals WHERE resource = ?1)",
            [(row,) for row in rows],
        )
