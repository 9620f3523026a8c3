"""Which of the old index's writes the new one reflects, by shard and sequence number."""

import sqlite3
import threading
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from esx.cluster import RawHit

#: A range of sequence numbers whose count has fallen is split into this many narrower ones.
FAN_OUT = 32
_MOST_BUCKETS = 4096


class Copied(NamedTuple):
    """What it takes to delete a document from the new index."""

    id: str
    routing: str | None
    version: int | None


class MirrorSize(NamedTuple):
    """The old index's documents, and those that the script did not drop."""

    read: int
    kept: int


class SeqNoLog:
    """The sequence number of each document read, and how many fall in each range of `width`.

    Those counts are compared with the old index's, to find the documents that have changed since.
    Threads may share one. The rows live in a temporary file, so that memory stays flat.
    """

    def __init__(self, highest: int) -> None:
        self.read = self.kept = 0
        self.width = FAN_OUT
        while highest / self.width > _MOST_BUCKETS:
            self.width *= FAN_OUT
        self._buckets: defaultdict[int, Counter[int]] = defaultdict(Counter)
        self._lock = threading.Lock()
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.executescript(
            "PRAGMA journal_mode = OFF; CREATE TABLE copied (shard, number, id, routing, version,"
            " kept, PRIMARY KEY (shard, number)) WITHOUT ROWID"
        )

    def add(self, shard: int, hits: list[RawHit], kept: Collection[int]) -> None:
        """`kept` holds the positions of the hits that were written."""
        numbers = [hit.seq_no or 0 for hit in hits]
        rows = [
            (shard, numbers[n], hit.id, hit.routing, hit.version, n in kept)
            for n, hit in enumerate(hits)
        ]
        with self._lock:
            self._database.executemany("INSERT INTO copied VALUES (?, ?, ?, ?, ?, ?)", rows)
            self._buckets[shard].update(number - number % self.width for number in numbers)
            self.read += len(hits)
            self.kept += len(kept)

    def buckets(self, shard: int) -> dict[int, int]:
        """How many numbers there are in each range of `width`, by its first."""
        with self._lock:
            return dict(self._buckets[shard])

    def finer_buckets(self, shard: int, firsts: Sequence[int], width: int) -> dict[int, int]:
        """The same for ranges of this width, inside the wider ones that start at `firsts`."""
        query = (
            "SELECT number / ?1 * ?1, count(*) FROM copied"
            " WHERE shard = ?2 AND number >= ?3 AND number < ?3 + ?4 GROUP BY 1"
        )
        counts: dict[int, int] = {}
        with self._lock:
            for first in firsts:
                counts.update(self._database.execute(query, [width, shard, first, width * FAN_OUT]))
        return counts

    def forget(self, shard: int, numbers: list[int]) -> list[Copied]:
        """Remove these numbers, and return those of their documents that the new index holds."""
        where = "FROM copied WHERE shard = ? AND number = ?"
        held = []
        with self._lock:
            for number in numbers:
                key = [shard, number]
                row = self._database.execute(f"SELECT id, routing, version, kept {where}", key)
                *copied, kept = row.fetchone()
                self._database.execute(f"DELETE {where}", key)
                self._buckets[shard][number - number % self.width] -= 1
                if kept:
                    held.append(Copied(*copied))
            self.read -= len(numbers)
            self.kept -= len(held)
        return held

    def close(self) -> None:
        with self._lock:
            self._database.close()
