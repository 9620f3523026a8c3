"""Keep a new index equal to an old one: what both ways of finding changes share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import msgspec

from esx import EsxError
from esx.cluster import (
    BulkWriter,
    Index,
    RawHit,
    Result,
    chunks,
    count_documents,
    find_indices,
    read_preference,
    refresh_index,
)
from esx_reindex.copier import Copier
from esx_reindex.migration.seq_no_log import Copied, MirrorSize
from esx_reindex.parts import Part, part_size
from esx_reindex.script.actions import Destination, Item, mirrored
from esx_reindex.script.calling import Transformer
from esx_reindex.source import SourceIndex

WRITES_AT_ONCE = 5000
_ENOUGH_FAILURES = 1000


class Rejected(EsxError):
    """Some documents did not arrive. The log of failures names them."""


def retry_without_version(writer: BulkWriter, item: Item, result: Result) -> Result:
    """After a version conflict, write the item again without its version.

    A document that was deleted and created again may have a lower version than its copy has.
    """
    if result.status != 409:
        return result
    [(verb, meta)] = msgspec.json.decode(item[0]).items()
    line = mirrored(verb, meta["_index"], meta["_id"], meta.get("routing"), None)
    return writer.write([(line, item[1])])[0]


class Mirror(ABC):
    """Copies the old index once, then applies its later changes, a round at a time.

    A subclass finds those changes. Requests run in the pool, so that its deadline limits how long
    each method takes while writes are blocked.
    """

    def __init__(self, source: SourceIndex, new: Index, copier: Copier) -> None:
        self._source = source
        self._cluster = source.cluster
        self._new = new
        self._to = Destination(new.name, mirror=True)
        self._copier = copier
        self._pool = copier.pool

    @abstractmethod
    def copy(self) -> None:
        """The first pass, which shows progress."""

    @abstractmethod
    def catch_up(self, *, blocked: bool = False) -> int:
        """One round. Returns how many writes the old index had taken since the last."""

    @abstractmethod
    def counts(self) -> MirrorSize: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _copy_page(self, part: Part, hits: list[RawHit], transform: Transformer) -> None: ...

    def verify(self, *, blocked: bool = False) -> None:
        """Count the new index. Then compare a sample of it or, under the block, count the old."""
        read, kept = self.counts()

        def check_new() -> None:
            refresh_index(self._cluster, self._to.index)
            params = read_preference([self._new])
            if (held := count_documents(self._cluster, self._to.index, params=params)) != kept:
                raise EsxError(
                    f"{self._to.index} holds {held:,} documents, not {kept:,}."
                    " Do some share an id and differ only in routing?"
                )

        checks = [check_new, lambda: self._check_old(read)] if blocked else [check_new]
        self._pool.together(*checks)
        if not blocked:
            self._pool.together(self._check_sample)

    def _check_sample(self) -> None:
        # Read again, since dynamic mapping may have added vector fields.
        for new in find_indices(self._cluster, self._new.name):
            if difference := self._copier.sample.difference(self._cluster, new.name, new):
                raise EsxError(difference)

    def _check_old(self, read: int) -> None:
        if (held := self._source.count()) != read:
            raise EsxError(f"Read {read:,} documents, but {self._source.name} has {held:,}.")

    def _part_size(self) -> int:
        return part_size(self._source.count(), scripted=self._copier.scripted)

    def _copy(self, parts: list[Part]) -> None:
        self._pool.map(self._copy_part, parts)
        if self._copier.failures.count:
            raise Rejected

    def _copy_part(self, part: Part, transform: Transformer) -> None:
        for hits in self._copier.pages(self._source, part):
            self._copy_page(part, hits, transform)

    def _write(self, hits: list[RawHit], transform: Transformer) -> set[int]:
        """Returns the positions of the hits that the script kept."""
        batch = transform(hits, self._to)
        self._copier.deliver(hits, batch)
        if self._copier.failures.count >= _ENOUGH_FAILURES:
            raise Rejected
        return set(batch.origins)

    def _delete_all(self, gone: list[Copied]) -> None:
        self._pool.map(lambda some, _: self._delete(some), chunks(gone, WRITES_AT_ONCE))

    def _delete(self, gone: Sequence[Copied]) -> None:
        writer = self._copier.writer
        items = [(mirrored("delete", self._to.index, *copied), None) for copied in gone]
        for copied, item, result in zip(gone, items, writer.write(items), strict=True):
            if not (result := retry_without_version(writer, item, result)).ok:
                raise EsxError(f"Cannot delete {copied.id} from {self._to.index}: {result.reason}")
