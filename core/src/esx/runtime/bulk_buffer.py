"""Batch operations by count, bytes and time, and send them on threads."""

import queue
import threading
import time
from collections.abc import Callable, Sequence

from msgspec import Struct

from esx.model import Operation, Outcome
from esx.settings.builtin import ElasticsearchSettings

Receipt = Callable[[Operation, Outcome], None]


class Batch(Struct):
    """A batch. Each operation's receipt is called in the main thread, with its outcome."""

    operations: list[Operation] = []
    receipts: list[Receipt] = []
    outcomes: list[Outcome] = []
    size: int = 0
    opened: float = 0.0


class BulkBuffer:
    """`before_sending` runs ahead of each request, to put its ids on record."""

    def __init__(
        self,
        write: Callable[[Sequence[Operation]], list[Outcome]],
        writers: int,
        settings: ElasticsearchSettings,
        before_sending: Callable[[], None],
        deliver: Callable[[Batch | BaseException], None],
    ) -> None:
        self._write = write
        self._settings = settings
        self._before_sending = before_sending
        self._deliver = deliver
        self._open = Batch()
        self._parcels: queue.SimpleQueue[Batch | None] = queue.SimpleQueue()
        self._under_way = 0
        self._closed = False
        self._threads = [threading.Thread(target=self._work, daemon=True) for _ in range(writers)]
        #: Operations whose outcome has not come back.
        self.unanswered = 0
        for thread in self._threads:
            thread.start()

    @property
    def full(self) -> bool:
        return self._under_way > len(self._threads)

    def add(self, operation: Operation, receipt: Receipt) -> None:
        size = len(operation.source or b"")
        if self._open.size + size > self._settings.byte_size:
            self.flush()
        parcel = self._open
        if not parcel.operations:
            parcel.opened = time.monotonic()
        parcel.operations.append(operation)
        parcel.receipts.append(receipt)
        parcel.size += size
        self.unanswered += 1
        if len(parcel.operations) >= self._settings.bulk_size:
            self.flush()

    def flush_if_due(self) -> None:
        if time.monotonic() - self._open.opened >= self._settings.flush_interval:
            self.flush()

    def flush(self) -> None:
        if self._open.operations:
            self._before_sending()
            self._under_way += 1
            self._parcels.put(self._open)
            self._open = Batch()

    def acknowledge(self, parcel: Batch) -> None:
        self._under_way -= 1
        self.unanswered -= len(parcel.operations)
        for receipt, operation, outcome in zip(
            parcel.receipts, parcel.operations, parcel.outcomes, strict=True
        ):
            receipt(operation, outcome)

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        for _ in self._threads:
            self._parcels.put(None)
        # Bounded: a request that is stuck on the network must not hold up the exit.
        deadline = time.monotonic() + 1
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))

    def _work(self) -> None:
        while (parcel := self._parcels.get()) and not self._closed:
            try:
                parcel.outcomes = self._write(parcel.operations)
            except BaseException as error:
                return self._deliver(error)
            self._deliver(parcel)
