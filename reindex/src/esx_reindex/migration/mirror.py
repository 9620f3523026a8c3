"""Bring a new index level with an old one that is still being written to.

Every write takes its shard's next sequence number, and a document keeps only that of its last. So
what was created or updated has a number above those read so far, and what was updated or deleted
has left a hole among them. A round deletes what left a hole, then copies what is above.
"""

from collections.abc import Iterator
from typing import TypeVar

import msgspec

from esx import EsxError, Unavailable
from esx.cluster import BulkWriter, Cluster, Result, path
from esx_reindex.copier import Copier
from esx_reindex.indices import Index, Json, count, refresh
from esx_reindex.migration.ledger import FAN_OUT, Copied, Ledger
from esx_reindex.parts import Part, interleaved, part_size, plan_ranges, plan_slices
from esx_reindex.script.actions import Destination, Item, mirrored
from esx_reindex.script.calling import Transformer
from esx_reindex.source import Source, sequence_range

T = TypeVar("T")
Marks = dict[int, int]

_RANGES_AT_ONCE = 256
_WRITES_AT_ONCE = 5000
_ENOUGH_FAILURES = 1000


class Rejected(EsxError):
    """Some documents did not arrive, and are on record."""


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


def overrule_version(writer: BulkWriter, item: Item, result: Result) -> Result:
    """A document that was deleted and created again may have a lower version than its copy had."""
    if result.status != 409:
        return result
    [(verb, meta)] = msgspec.json.decode(item[0]).items()
    line = mirrored(verb, meta["_index"], meta["_id"], meta.get("routing"), None)
    return writer.write([(line, item[1])])[0]


class Mirror:
    """Every request is made in a lane, so that the lanes' deadline bounds each method."""

    def __init__(self, source: Source, new: str, copier: Copier) -> None:
        self._source = source
        self._cluster = source.cluster
        self._to = Destination(new, mirror=True)
        self._copier = copier
        self._lanes = copier.lanes
        self._marks: Marks = {}
        self.ledger = Ledger(0)

    def copy(self) -> None:
        self._marks = self._visible_marks("global_checkpoint")
        self.ledger.close()
        self.ledger = Ledger(max(self._marks.values()))
        sharding = self._copier.sharding
        parts = interleaved(plan_ranges(self._source, sharding, self._part_size(), self._marks))
        self._copier.progress.expect(parts, sharding)
        self._copy(parts)

    def copy_blocked(self) -> None:
        """For an index without sequence numbers, which must not change meanwhile."""

        def plan() -> list[Part]:
            refresh(self._cluster, self._source.name)
            return plan_slices(self._source, self._copier.sharding, self._part_size())

        [parts] = self._lanes.together(plan)
        self._copier.progress.expect(parts, self._copier.sharding)
        self._copy(parts)

    def catch_up(self, *, blocked: bool = False) -> int:
        """One round. Returns how many writes the old index had taken since the last."""
        # The checkpoint may trail the last writes, which under the block are all complete.
        marks = self._visible_marks("max_seq_no" if blocked else "global_checkpoint")
        marks = {shard: max(mark, self._marks[shard]) for shard, mark in marks.items()}
        found = self._lanes.map(lambda shard, _: self._vanished(shard), self._marks)
        gone = [copied for of_shard in found for copied in of_shard]
        self._lanes.map(lambda some, _: self._delete(some), _chunks(gone, _WRITES_AT_ONCE))
        name = self._source.index.name
        self._copy(
            [
                Part(name, 0, shard=shard, after=after, upto=min(after + _WRITES_AT_ONCE, mark))
                for shard, mark in marks.items()
                for after in range(self._marks[shard], mark, _WRITES_AT_ONCE)
            ]
        )
        writes = sum(marks.values()) - sum(self._marks.values())
        self._marks = marks
        return writes

    def verify(self, *, blocked: bool = False) -> None:
        """Compare the new index's count with the ledger's and, under the block, the old one's."""

        def check_new() -> None:
            refresh(self._cluster, self._to.index)
            if (held := count(self._cluster, self._to.index)) != self.ledger.kept:
                raise EsxError(
                    f"{self._to.index} holds {held:,} documents, not {self.ledger.kept:,}."
                    " Do some share an id and differ only in routing?"
                )

        def check_old() -> None:
            old = self._source.index
            if (held := self._source.count()) != self.ledger.read:
                raise EsxError(f"Read {self.ledger.read:,} documents, but {old.name} has {held:,}.")
            if self._marks and read_marks(self._cluster, old) != self._marks:
                raise EsxError(f"{old.name} took writes in spite of the block. Was it lifted?")

        self._lanes.together(check_new, *[check_old] * blocked)

    def _part_size(self) -> int:
        return part_size(self._source.count(), scripted=self._copier.scripted)

    def _visible_marks(self, mark: str) -> Marks:
        def read_then_refresh() -> Marks:
            # In this order, because the numbers run ahead of what a search sees.
            marks = read_marks(self._cluster, self._source.index, mark)
            refresh(self._cluster, self._source.name)
            return marks

        return self._lanes.together(read_then_refresh)[0]

    def _copy(self, parts: list[Part]) -> None:
        self._lanes.map(self._copy_part, parts)
        if self._copier.failures.count:
            raise Rejected

    def _copy_part(self, part: Part, transform: Transformer) -> None:
        for hits in self._copier.pages(self._source, part):
            batch = transform(hits, self._to)
            self._copier.deliver(hits, batch)
            if self._copier.failures.count >= _ENOUGH_FAILURES:
                raise Rejected
            if part.shard is None:
                self.ledger.tally(len(hits), len(batch.origins))
            else:
                self.ledger.add(part.shard, hits, set(batch.origins))

    def _vanished(self, shard: int) -> list[Copied]:
        """Find the holes by counting: ever more finely, and only where a count has fallen."""
        width = self.ledger.width
        everything = sequence_range(-1, self._marks[shard])
        holed = self._short(shard, self.ledger.buckets(shard), width, everything)
        while width > 1 and holed:
            wider, width = width, width // FAN_OUT
            finer = []
            for firsts in _chunks(holed, _RANGES_AT_ONCE):
                ranges = [sequence_range(first - 1, first + wider - 1) for first in firsts]
                inside = {"bool": {"should": ranges}}
                copied = self.ledger.finer_buckets(shard, firsts, width)
                finer += self._short(shard, copied, width, everything, inside)
            holed = finer
        return self.ledger.forget(shard, holed)

    def _short(self, shard: int, copied: dict[int, int], width: int, *clauses: Json) -> list[int]:
        self._lanes.pause()
        histogram = {"histogram": {"field": "_seq_no", "interval": width, "min_doc_count": 1}}
        buckets = self._source.aggregate(histogram, *clauses, shard=shard)["buckets"]
        alive = {int(bucket["key"]): bucket["doc_count"] for bucket in buckets}
        return [first for first, number in copied.items() if alive.get(first, 0) < number]

    def _delete(self, gone: list[Copied]) -> None:
        writer = self._copier.writer
        items = [(mirrored("delete", self._to.index, *copied), None) for copied in gone]
        for copied, item, result in zip(gone, items, writer.write(items), strict=True):
            if not (result := overrule_version(writer, item, result)).ok:
                raise EsxError(f"Cannot delete {copied.id} from {self._to.index}: {result.reason}")


def _chunks(items: list[T], size: int) -> Iterator[list[T]]:
    return (items[first : first + size] for first in range(0, len(items), size))
