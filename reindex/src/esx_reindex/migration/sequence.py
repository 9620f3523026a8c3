"""Bring a new index level with an old one that is still being written to.

Every write takes its shard's next sequence number, and a document keeps only that of its last. So
what was created or updated has a number above those read so far, and what was updated or deleted
has left a hole among them. A round deletes what left a hole, then copies what is above.
"""

from esx import EsxError, Unavailable
from esx.cluster import Cluster, RawHit, path
from esx_reindex.copier import Copier
from esx_reindex.indices import Index, Json, refresh
from esx_reindex.migration.ledger import FAN_OUT, Copied, Counts, Ledger
from esx_reindex.migration.mirror import WRITES_AT_ONCE, Mirror, chunks
from esx_reindex.parts import Part, interleaved, plan_ranges
from esx_reindex.script.calling import Transformer
from esx_reindex.source import Source, sequence_range

Marks = dict[int, int]

_RANGES_AT_ONCE = 256


def read_marks(cluster: Cluster, index: Index, mark: str = "max_seq_no") -> Marks:
    """Each shard's highest sequence number, or its `global_checkpoint`: all up to that are done."""

    def attempt() -> Marks:
        where = path(index.name, "_stats", "docs")
        reply = cluster.request("GET", where, params={"level": "shards"}, retry=False)
        shards = reply.get("indices", {}).get(index.name, {}).get("shards", {})
        marks = {
            int(shard): max(-1, copy["seq_no"][mark])
            for shard, copies in shards.items()
            for copy in copies
            if copy["routing"]["primary"]
        }
        if len(marks) != index.shards:
            raise Unavailable(f"Some shards of {index.name} are not available.")
        return marks

    return cluster.retrying(attempt)


class Follower(Mirror):
    def __init__(self, source: Source, new: str, copier: Copier) -> None:
        super().__init__(source, new, copier)
        self._marks: Marks = {}
        self._ledger = Ledger(0)

    def copy(self) -> None:
        self._marks = self._visible_marks("global_checkpoint")
        self._ledger.close()
        self._ledger = Ledger(max(self._marks.values()))
        sharding = self._copier.sharding
        parts = interleaved(plan_ranges(self._source, sharding, self._part_size(), self._marks))
        self._copier.progress.expect(parts, sharding)
        self._copy(parts)

    def catch_up(self, *, blocked: bool = False) -> int:
        # The checkpoint may trail the last writes, which under the block are all complete.
        marks = self._visible_marks("max_seq_no" if blocked else "global_checkpoint")
        marks = {shard: max(mark, self._marks[shard]) for shard, mark in marks.items()}
        found = self._lanes.map(lambda shard, _: self._vanished(shard), self._marks)
        gone = [copied for of_shard in found for copied in of_shard]
        self._delete_all(gone)
        name = self._source.index.name
        self._copy(
            [
                Part(name, 0, shard=shard, after=after, upto=min(after + WRITES_AT_ONCE, mark))
                for shard, mark in marks.items()
                for after in range(self._marks[shard], mark, WRITES_AT_ONCE)
            ]
        )
        writes = sum(marks.values()) - sum(self._marks.values())
        self._marks = marks
        return writes

    def counts(self) -> Counts:
        return Counts(self._ledger.read, self._ledger.kept)

    def close(self) -> None:
        self._ledger.close()

    def _copy_page(self, part: Part, hits: list[RawHit], transform: Transformer) -> None:
        assert part.shard is not None
        self._ledger.add(part.shard, hits, self._write(hits, transform))

    def _check_old(self, read: int) -> None:
        super()._check_old(read)
        old = self._source.index
        if read_marks(self._cluster, old) != self._marks:
            raise EsxError(f"{old.name} took writes in spite of the block. Was it lifted?")

    def _visible_marks(self, mark: str) -> Marks:
        def read_then_refresh() -> Marks:
            # In this order, because the numbers run ahead of what a search sees.
            marks = read_marks(self._cluster, self._source.index, mark)
            refresh(self._cluster, self._source.name)
            return marks

        return self._lanes.together(read_then_refresh)[0]

    def _vanished(self, shard: int) -> list[Copied]:
        """Find the holes by counting: ever more finely, and only where a count has fallen."""
        width = self._ledger.width
        everything = sequence_range(-1, self._marks[shard])
        holed = self._short(shard, self._ledger.buckets(shard), width, everything)
        while width > 1 and holed:
            wider, width = width, width // FAN_OUT
            finer = []
            for firsts in chunks(holed, _RANGES_AT_ONCE):
                ranges = [sequence_range(first - 1, first + wider - 1) for first in firsts]
                inside = {"bool": {"should": ranges}}
                copied = self._ledger.finer_buckets(shard, firsts, width)
                finer += self._short(shard, copied, width, everything, inside)
            holed = finer
        return self._ledger.forget(shard, holed)

    def _short(self, shard: int, copied: dict[int, int], width: int, *clauses: Json) -> list[int]:
        self._lanes.pause()
        histogram = {"histogram": {"field": "_seq_no", "interval": width, "min_doc_count": 1}}
        buckets = self._source.aggregate(histogram, *clauses, shard=shard)["buckets"]
        alive = {int(bucket["key"]): bucket["doc_count"] for bucket in buckets}
        return [first for first, number in copied.items() if alive.get(first, 0) < number]
