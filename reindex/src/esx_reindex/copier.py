"""Move one part's documents from a source, through the script, into a target."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field

from msgspec import Struct

from esx import UsageError
from esx.cluster import BulkWriter, RawHit, Result, decode
from esx_reindex.failures import Failures
from esx_reindex.parts import Part
from esx_reindex.pool import CopyPool
from esx_reindex.progress import Progress
from esx_reindex.sample import SentSample
from esx_reindex.script.actions import Item, PageActions
from esx_reindex.sharding import Sharding
from esx_reindex.source import SourceIndex


@dataclass(frozen=True)
class CopyOptions:
    """What the user set; None leaves it to esx. `rate` is in documents read a second."""

    concurrency: int | None = None
    bulk: int | None = None
    page: int | None = None
    keep_alive: float = 300
    rate: float | None = None

    def __post_init__(self) -> None:
        if any(value is not None and value <= 0 for value in vars(self).values()):
            raise UsageError("concurrency, bulk, query_size, scroll and rate must be above zero.")


class Counts(Struct):
    """Hits `read` and `dropped` by the script; actions `emitted` and `acknowledged`; failures."""

    read: int = 0
    dropped: int = 0
    emitted: int = 0
    acknowledged: int = 0
    failed: int = 0

    def add(self, other: "Counts") -> None:
        for name in Counts.__struct_fields__:
            setattr(self, name, getattr(self, name) + getattr(other, name))


@dataclass
class Pager:
    """Reads pages at the size and rate that were asked for. The pool's threads share one."""

    pool: CopyPool
    sharding: Sharding
    options: CopyOptions
    progress: Progress
    _due: float = field(default=0.0, init=False)
    _lock: threading.Lock = field(default_factory=threading.Lock, init=False)

    def pages(self, source: SourceIndex, part: Part) -> Iterator[list[RawHit]]:
        """Yield a part's hits, enough at a time to fill a bulk request."""
        size = self._page_size(source)
        left = part.size if part.capped else None
        clauses = part.clauses(self.sharding)
        pages = source.read(
            *clauses, size=min(size, left or size), shard=part.shard, slice=part.slice
        )
        held: list[RawHit] = []
        with closing(pages):
            for page in pages:
                hits = page[:left]
                self._keep_to_rate(len(hits))
                held += hits
                if len(held) >= (self.options.bulk or 0):
                    yield held
                    self.progress.advance(part.label(self.sharding), len(held))
                    held = []
                if left is not None:
                    left -= len(hits)
                    if not left:
                        break
        if held:
            yield held
            self.progress.advance(part.label(self.sharding), len(held))

    def paced(self, hits: list[RawHit]) -> Iterator[list[RawHit]]:
        """Yield hits that are already in hand."""
        size = self._within_rate(self.options.page or len(hits))
        for first in range(0, len(hits), size):
            page = hits[first : first + size]
            self._keep_to_rate(len(page))
            yield page

    def _page_size(self, source: SourceIndex) -> int:
        with self._lock:
            return self._within_rate(source.page_size(self.options.page))

    def _within_rate(self, size: int) -> int:
        return min(size, max(1, int(self.options.rate / 4))) if self.options.rate else size

    def _keep_to_rate(self, documents: int) -> None:
        delay = 0.0
        if rate := self.options.rate:
            with self._lock:
                now = time.monotonic()
                self._due = max(self._due, now) + documents / rate
                delay = self._due - now
        self.pool.pause(delay)


@dataclass
class Copier(Pager):
    """Also writes the actions that pages became.

    `on_rejection` gets each item that the target rejected, and returns its final result. It may
    send the item again, or accept the rejection.
    """

    writer: BulkWriter
    failures: Failures
    on_rejection: Callable[[Item, Result], Result]
    scripted: bool
    sample: SentSample = field(default_factory=SentSample)

    def deliver(self, hits: list[RawHit], batch: PageActions) -> Counts:
        """Write a page's actions, and log each hit that the script or the target failed."""
        failed: list[tuple[RawHit, str, bytes | None]]
        failed = [(hits[position], fault, None) for position, fault in batch.faults.items()]
        acknowledged = 0
        step = self.options.bulk or len(batch.items) or 1
        for first in range(0, len(batch.items), step):
            self.pool.pause()
            items = batch.items[first : first + step]
            with self.sample.writing(items) as rejected:
                results = self.writer.write(items)
                rejected += [n for n, result in enumerate(results) if result.type is not None]
            acknowledged += len(results)
            for number in [first + n for n in rejected]:
                item = batch.items[number]
                if not (result := self.on_rejection(item, results[number - first])).ok:
                    reason = f"{result.type}: {result.reason}"
                    failed.append((hits[batch.origins[number]], reason, item[0]))
                    acknowledged -= 1
        self.failures.add(failed)
        return Counts(len(hits), batch.dropped, len(batch.items), acknowledged, len(failed))


def preview(hits: list[RawHit], batch: PageActions) -> list[dict[str, object]]:
    """What a dry run shows of each item."""
    return [
        {
            "from": f"{hits[origin].index}/{hits[origin].id}",
            "action": decode(line),
            "source": None if source is None else decode(bytes(source)),
        }
        for origin, (line, source) in zip(batch.origins, batch.items, strict=True)
    ]
