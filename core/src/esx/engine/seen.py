"""Give each resource its row in the ledger, and know which of them this pass has met."""

from collections.abc import Iterable

from esx.ledger.database import Ledger, unpack_ids


class SeenSet:
    """`seen` has a byte for each row: set once it was listed or linked to."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._listed = bytearray()
        self.seen = bytearray(1 + (ledger.one("SELECT max(id) FROM resources") or 0))

    def rows(self, source: int, uris: list[bytes]) -> dict[bytes, int]:
        """The row of each URI, made if it has none."""
        query = "SELECT uri, id FROM resources WHERE source = ? AND uri IN ({})"
        rows = dict(self._ledger.among(query, uris, source))
        new = [uri for uri in uris if uri not in rows]
        return rows | dict(zip(new, self.insert(source, new), strict=True))

    def insert(self, source: int, uris: Iterable[bytes]) -> range:
        first = len(self.seen)
        rows = [(row, source, uri) for row, uri in enumerate(uris, first)]
        self._ledger.executemany("INSERT INTO resources (id, source, uri) VALUES (?, ?, ?)", rows)
        self.seen.extend(bytes(len(rows)))
        return range(first, len(self.seen))

    def note_listed(self, rows: Iterable[int]) -> None:
        listed = self._listed
        listed.extend(bytes(len(self.seen) - len(listed)))
        for row in rows:
            listed[row] = 1

    def forget_unreachable(self) -> None:
        """Unsee resources that were reached only through links which proved out of date."""
        query = "SELECT links FROM resources WHERE id = ?"
        reached = self._listed.ljust(len(self.seen), b"\0")
        stack = [row for row, listed in enumerate(reached) if listed]
        while stack:
            for row in unpack_ids(self._ledger.one(query, stack.pop())):
                if not reached[row]:
                    reached[row] = 1
                    stack.append(row)
        self.seen[:] = bytes(a & b for a, b in zip(self.seen, reached, strict=True))
