"""Who may read each resource, by its listing, and each document, as the index has it."""

from collections.abc import Iterable
from typing import NamedTuple

from esx.ledger.database import Database, Table, prefix_range, uri_bytes
from esx.ledger.schema import STALE
from esx.readers import Readers

# Starts the rules of a file that has an access control list.
_BY_ACL = "+"
_RESOURCES_AT_ONCE = 1000


class DueDocument(NamedTuple):
    """`held` is None if the index may have other readers than the ledger knows.

    It is `current` if its text is that of the version which was listed.
    """

    row: int
    index_name: str
    id: str
    held: Readers | None
    readers_from: str | None
    listed: Readers | None
    current: bool


class ReaderSets(Table):
    """Few sets of readers are shared by many rows, so each has a number. Nobody has 0."""

    def __init__(self, database: Database) -> None:
        super().__init__(database)
        self._numbers: dict[str, int] = {}
        self._readers: dict[int, Readers] = {}

    def numbers(self) -> dict[str, int]:
        """By their rules."""
        if not self._numbers:
            for number, rules in [(0, ""), *self._execute("SELECT id, rules FROM readers")]:
                self._remember(number, rules)
        return self._numbers

    def all(self) -> dict[int, Readers]:
        self.numbers()
        return self._readers

    def number(self, rules: str, *, by_acl: bool = False) -> int:
        rules = _BY_ACL + rules if by_acl else rules
        if rules not in self.numbers():
            added = self._execute("INSERT INTO readers (rules) VALUES (?)", (rules,))
            self._remember(added.lastrowid or 0, rules)
        return self._numbers[rules]

    def listed(self, row: int) -> Readers | None:
        return self.all().get(self._scalar("SELECT readers FROM resources WHERE id = ?", row))

    def set_listed(self, numbers: Iterable[tuple[int, int | None]], *, due: bool) -> None:
        """Takes rows and numbers. With `due`, their documents are to be looked at."""
        update = f"UPDATE resources SET readers = ?2, readers_due = {int(due)} WHERE id = ?1"
        self._database.executemany(update, numbers)

    def has_own(self, row: int) -> bool:
        """Whether a hook chose the readers of one of a resource's documents."""
        query = "SELECT 1 FROM documents WHERE resource = ? AND readers_from = 'document'"
        return bool(self._scalar(query, row))

    def visible_in(self, source: int, scope: str) -> list[int]:
        """The resources at or below a place that were listed with readers."""
        query = (
            "SELECT id FROM resources WHERE +source = ? AND readers"
            " AND (uri = ? OR uri BETWEEN ? AND ?)"
        )
        inside = prefix_range(scope and scope.removesuffix("/") + "/")
        return self._database.column(query, source, uri_bytes(scope), *inside)

    def visible_and_absent(self) -> list[int]:
        query = "SELECT id FROM absent CROSS JOIN resources USING (id) WHERE readers"
        return self._database.column(query)

    def mark_all_due(self) -> None:
        self._execute("UPDATE resources SET readers_due = 1")

    def mark_unlisted_stale(self) -> None:
        self._execute(f"UPDATE resources SET {STALE} WHERE readers IS NULL")

    def due(self, after: int) -> tuple[list[int], list[DueDocument]]:
        """The next resources whose readers have changed, and their documents."""
        query = "SELECT id FROM resources WHERE readers_due AND id > ? ORDER BY id LIMIT ?"
        rows = self._database.column(query, after, _RESOURCES_AT_ONCE)
        query = """
            SELECT r.id, d.idx, d.id, iif(d.digest IS NULL, NULL, d.readers), d.readers_from,
                r.readers, r.version IS NOT NULL AND r.error IS NULL AND d.claimed
            FROM resources r CROSS JOIN documents d ON d.resource = r.id WHERE r.id IN ({})
        """
        readers = self.all().get
        found = self._database.select_in(query, rows)
        return rows, [
            DueDocument(row, index, key, readers(held), origin, readers(listed), bool(current))
            for row, index, key, held, origin, listed, current in found
        ]

    def set_held(self, document: DueDocument, readers: Readers | None, origin: str | None) -> None:
        number = None if readers is None else self.number(readers.rules)
        self._execute(
            "UPDATE documents SET readers = ?, readers_from = ? WHERE idx = ? AND id = ?",
            (number, origin, document.index_name, document.id),
        )

    def settle(self, rows: Iterable[int]) -> None:
        update = "UPDATE resources SET readers_due = 0 WHERE id = ?"
        self._database.executemany(update, ((row,) for row in rows))

    def _remember(self, number: int, rules: str) -> None:
        self._numbers[rules], self._readers[number] = number, Readers(rules.removeprefix(_BY_ACL))
