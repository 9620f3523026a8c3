"""What it takes to keep a new index level with an old one, however changes are found."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import TypeVar

import msgspec

from esx import EsxError
from esx.cluster import BulkWriter, RawHit, Result
from esx_reindex.copier import Copier
from esx_reindex.indices import count, refresh
from esx_reindex.migration.ledger import Copied, Counts
from esx_reindex.parts import Part, part_size
from esx_reindex.script.actions import Destination, Item, mirrored
from esx_reindex.script.calling import Transformer
from esx_reindex.source import Source

T = TypeVar("T")

WRITES_AT_ONCE = 5000
_ENOUGH_FAILURES = 1000


class Rejected(EsxError):
    """Some documents did not arrive, and are on record."""


def overrule_version(writer: BulkWriter, item: Item, result: Result) -> Result:
    """A document that was deleted and created again may have a lower version than its copy had."""
    if result.status != 409:
        return result
    [(verb, meta)] = msgspec.json.decode(item[0]).items()
    line = mirrored(verb, meta["_index"], meta["_id"], meta.get("routing"), None)
    return writer.write([(line, item[1])])[0]


class Mirror(ABC):
    """Every request is made in a lane, so that the lanes' deadline bounds each method."""

    def __init__(self, source: Source, new: str, copier: Copier) -> None:
        self._source = source
        self._cluster = source.cluster
        self._to = Destination(new, mirror=True)
        self._copier = copier
        self._lanes = copier.lanes

    @abstractmethod
    def copy(self) -> None:
        """The first pass, which shows progress."""

    @abstractmethod
    def catch_up(self, *, blocked: bool = False) -> int:
        """One round. Returns how many writes the old index had taken since the last."""

    @abstractmethod
    def counts(self) -> Counts: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _copy_page(self, part: Part, hits: list[RawHit], transform: Transformer) -> None: ...

    def verify(self, *, blocked: bool = False) -> None:
        """Count the new index and, under the block, the old one."""

        read, kept = self.counts()

        def check_new() -> None:
            refresh(self._cluster, self._to.index)
            if (held := count(self._cluster, self._to.index)) != kept:
                raise EsxError(
                    f"{self._to.index} holds {held:,} documents, not {kept:,}."
                    " Do some share an id and differ only in routing?"
                )

        self._lanes.together(check_new, *[lambda: self._check_old(read)] * blocked)

    def _check_old(self, read: int) -> None:
        if (held := self._source.count()) != read:
            raise EsxError(f"Read {read:,} documents, but {self._source.name} has {held:,}.")

    def _part_size(self) -> int:
        return part_size(self._source.count(), scripted=self._copier.scripted)

    def _copy(self, parts: list[Part]) -> None:
        self._lanes.map(self._copy_part, parts)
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
        self._lanes.map(lambda some, _: self._delete(some), chunks(gone, WRITES_AT_ONCE))

    def _delete(self, gone: list[Copied]) -> None:
        writer = self._copier.writer
        items = [(mirrored("delete", self._to.index, *copied), None) for copied in gone]
        for copied, item, result in zip(gone, items, writer.write(items), strict=True):
            if not (result := overrule_version(writer, item, result)).ok:
                raise EsxError(f"Cannot delete {copied.id} from {self._to.index}: {result.reason}")


def chunks(items: list[T], size: int) -> Iterator[list[T]]:
    return (items[first : first + size] for first in range(0, len(items), size))
