"""Give each resource its row in the ledger, and know which of them this pass has met."""

import itertools
import re
from collections.abc import Collection, Iterable

from esx.engine.context import Source
from esx.ledger import Ledger


class SeenSet:
    """`flags` has a byte for each row, which is set once the row was listed or linked to."""

    def __init__(self, ledger: Ledger) -> None:
        self._resources = ledger.resources
        self._listed = bytearray()
        self._visited = b""
        #: The rows whose listing's last word is `Gone`.
        self.gone: set[int] = set()
        #: The rows that another pass has visited, while this one was paused.
        self.met_meanwhile: set[int] = set()
        self.flags = bytearray(1 + self._resources.last_row())

    def __contains__(self, row: int) -> bool:
        return bool(self.flags[row])

    def rows(self, source: int, uris: Collection[str]) -> dict[str, int]:
        """The row of each URI, made if it has none."""
        rows = self._resources.rows(source, uris)
        new = [uri for uri in uris if uri not in rows]
        return rows | dict(zip(new, self.insert(source, new), strict=True))

    def insert(self, source: int, uris: Iterable[str]) -> range:
        first = len(self.flags)
        self.flags.extend(bytes(self._resources.insert(source, first, uris)))
        return range(first, len(self.flags))

    def note_listed(self, rows: Iterable[int]) -> None:
        listed = self._listed
        listed.extend(bytes(len(self.flags) - len(listed)))
        if self.gone:
            self.gone.difference_update(rows := list(rows))
        for row in rows:
            listed[row] = 1

    def skip_rows_of(self, other: "SeenSet") -> None:
        """Give out no row that another pass has used, even if it was removed since."""
        self.flags.extend(bytes(max(0, len(other.flags) - len(self.flags))))

    def merge(self, other: "SeenSet") -> None:
        """What another pass has met meanwhile is not absent, and what it removed was not met."""
        self.skip_rows_of(other)
        self.met_meanwhile.update(met := other.met())
        for row in met:
            self.flags[row] = 1
        remaining = {stored.row for stored in self._resources.stored(list(other.gone))}
        for row in other.gone - remaining:
            self.flags[row] = 0

    def was_listed(self, row: int) -> bool:
        return self._listed[row : row + 1] == b"\1"

    def drop_gone(self) -> list[int]:
        """Take out the rows that were listed and then said to be gone, and return them."""
        rows = [row for row in self.gone if self.flags[row]]
        for row in rows:
            self.flags[row] = 0
        return rows

    def met(self) -> list[int]:
        return [found.start() for found in re.finditer(b"\1", self.flags)]

    def absent(self, sources: Collection[Source]) -> Iterable[int]:
        """Rows that were due to be met, and were not. They include rows that no longer exist.

        Of a source that lists only changes, those are the ones that it calls gone, and the ones
        that are there only as long as a link leads to them.
        """
        partial = {source.id for source in sources if source.partial}
        linked = itertools.chain.from_iterable(map(self._resources.linked, partial))
        due = self.gone.union(linked)
        if len(partial) < len(sources) and self.flags.count(1) != self._resources.count():
            unseen = (row for row, seen in enumerate(self.flags) if not seen)
            if not partial:
                return unseen
            stored = self._resources.stored(list(unseen))
            due.update(each.row for each in stored if each.source not in partial)
        return [row for row in due if not self.flags[row]]

    def forget_unreachable(self) -> None:
        """Take out the resources that were reached only through links which proved out of date."""
        reached = self._listed.ljust(len(self.flags), b"\0")
        stack = [row for row, listed in enumerate(reached) if listed]
        while stack:
            for row in self._resources.links(stack.pop()):
                if not reached[row]:
                    reached[row] = 1
                    stack.append(row)
        self._visited = bytes(self.flags)
        self.flags[:] = bytes(a & b for a, b in zip(self.flags, reached, strict=True))

    def restore(self, rows: Iterable[int]) -> list[int]:
        """Put back those rows that `forget_unreachable` took out, with all that they led to.

        Return the others, which this pass has not visited.
        """
        rows, visited = list(rows), self._visited.ljust(len(self.flags), b"\0")
        stack = [row for row in rows if visited[row]]
        while stack:
            if not self.flags[row := stack.pop()]:
                self.flags[row] = 1
                stack += (link for link in self._resources.links(row) if visited[link])
        return [row for row in rows if not visited[row]]
