"""Keep a new index equal to an old one that is still being written to.

Every write takes its shard's next sequence number, and a document keeps only that of its last. So
what was created or updated has a number above those read so far, and what was updated or deleted
has left a hole among them. A round deletes what left a hole, then copies what is above.
"""

from esx import EsxError, Unavailable
from esx.cluster import Cluster, Index, Json, RawHit, chunks, path, refresh_index
from esx_reindex.copier import Copier
from esx_reindex.migration.mirror import WRITES_AT_ONCE, Mirror
from esx_reindex.migration.seq_no_log import FAN_OUT, Copied, MirrorSize, SeqNoLog
from esx_reindex.parts import Part, interleaved, plan_ranges
from esx_reindex.script.calling import Transformer
from esx_reindex.source import SourceIndex, sequence_range

Checkpoints = dict[int, int]

_RANGES_AT_ONCE = 256


def read_checkpoints(cluster: Cluster, index: Index, kind: str = "max_seq_no") -> Checkpoints:
    """For each shard, its `max_seq_no`, or the `global_checkpoint` up to which all writes ended."""

    def attempt() -> Checkpoints:
        where = path(index.name, "_stats", "docs")
        reply = cluster.request("GET", where, params={"level": "shards"}, retry=False)
        shards = reply.get("indices", {}).get(index.name, {}).get("shards", {})
        checkpoints = {
            int(shard): max(-1, copy["seq_no"][kind])
            for shard, copies in shards.items()
            for copy in copies
            if copy["routing"]["primary"]
        }
        if len(checkpoints) != index.shards:
            raise Unavailable(f"Some shards of {index.name} are not available.")
        return checkpoints

    return cluster.retrying(attempt)


class SeqNoMirror(Mirror):
    """Has copied all writes up to its checkpoints, and logs their sequence numbers.

    Say it read the numbers 0 to 9 of a shard, and the document at 4 is then updated. The shard now
    has nine documents in that range, and one at 10. The next round finds the hole at 4, deletes
    that copy, and copies 10.
    """

    def __init__(self, source: SourceIndex, new: Index, copier: Copier) -> None:
        super().__init__(source, new, copier)
        self._checkpoints: Checkpoints = {}
        self._log = SeqNoLog(0)

    def copy(self) -> None:
        self._checkpoints = self._visible_checkpoints("global_checkpoint")
        self._log.close()
        self._log = SeqNoLog(max(self._checkpoints.values()))
        sharding = self._copier.sharding
        parts = interleaved(
            plan_ranges(self._source, sharding, self._part_size(), self._checkpoints)
        )
        self._copier.progress.expect(parts, sharding)
        self._copy(parts)

    def catch_up(self, *, blocked: bool = False) -> int:
        # The global checkpoint may lag behind the last writes. Under the block they have all
        # ended, so the highest number is safe to use.
        checkpoints = self._visible_checkpoints("max_seq_no" if blocked else "global_checkpoint")
        checkpoints = {
            shard: max(seq_no, self._checkpoints[shard]) for shard, seq_no in checkpoints.items()
        }
        found = self._pool.map(lambda shard, _: self._forget_outdated(shard), self._checkpoints)
        gone = [copied for of_shard in found for copied in of_shard]
        self._delete_all(gone)
        name = self._source.index.name
        self._copy(
            [
                Part(name, 0, shard=shard, after=after, upto=min(after + WRITES_AT_ONCE, seq_no))
                for shard, seq_no in checkpoints.items()
                for after in range(self._checkpoints[shard], seq_no, WRITES_AT_ONCE)
            ]
        )
        writes = sum(checkpoints.values()) - sum(self._checkpoints.values())
        self._checkpoints = checkpoints
        return writes

    def counts(self) -> MirrorSize:
        return MirrorSize(self._log.read, self._log.kept)

    def close(self) -> None:
        self._log.close()

    def _copy_page(self, part: Part, hits: list[RawHit], transform: Transformer) -> None:
        assert part.shard is not None
        self._log.add(part.shard, hits, self._write(hits, transform))

    def _check_old(self, read: int) -> None:
        super()._check_old(read)
        old = self._source.index
        if read_checkpoints(self._cluster, old) != self._checkpoints:
            raise EsxError(f"{old.name} took writes in spite of the block. Was it lifted?")

    def _visible_checkpoints(self, kind: str) -> Checkpoints:
        def read_then_refresh() -> Checkpoints:
            # In this order, so that searches see every write up to the checkpoints.
            checkpoints = read_checkpoints(self._cluster, self._source.index, kind)
            refresh_index(self._cluster, self._source.name)
            return checkpoints

        return self._pool.together(read_then_refresh)[0]

    def _forget_outdated(self, shard: int) -> list[Copied]:
        """Forget the documents that were updated or deleted, and return their copies.

        Each range whose count has fallen is split and counted again, down to single numbers.
        """
        width = self._log.width
        everything = sequence_range(-1, self._checkpoints[shard])
        shrunk = self._shrunk_ranges(shard, self._log.buckets(shard), width, everything)
        while width > 1 and shrunk:
            wider, width = width, width // FAN_OUT
            finer = []
            for firsts in chunks(shrunk, _RANGES_AT_ONCE):
                ranges = [sequence_range(first - 1, first + wider - 1) for first in firsts]
                inside = {"bool": {"should": ranges}}
                copied = self._log.finer_buckets(shard, firsts, width)
                finer += self._shrunk_ranges(shard, copied, width, everything, inside)
            shrunk = finer
        return self._log.forget(shard, shrunk)

    def _shrunk_ranges(
        self, shard: int, copied: dict[int, int], width: int, *clauses: Json
    ) -> list[int]:
        self._pool.pause()
        alive = self._source.seq_no_histogram(width, *clauses, shard=shard)
        return [first for first, number in copied.items() if alive.get(first, 0) < number]
