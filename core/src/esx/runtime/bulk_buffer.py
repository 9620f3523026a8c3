"""Batch operations by count, bytes and time, and send them on threads."""

import functools
import time
from collections.abc import Callable, Sequence

from esx.model import Operation, Outcome
from esx.runtime.events import Batch, Events, OnAck, ThreadFailed, WritesAcknowledged
from esx.settings.builtin import ElasticsearchSettings
from esx.workers import ThreadPool

Write = Callable[[Sequence[Operation]], list[Outcome]]

# A request that is stuck on the network must not hold up the exit for longer.
_CLOSE_SECONDS = 1


class BulkBuffer:
    """Used from the main thread. `before_sending` runs ahead of each request."""

    #: Whether writes wait for so long that the user wants to know how many are to come.
    is_slow = False

    def __init__(
        self,
        write: Write,
        writers: int,
        settings: ElasticsearchSettings,
        before_sending: Callable[[], None],
        events: Events,
    ) -> None:
        self._write = write
        self._writers = writers
        self._settings = settings
        self._before_sending = before_sending
        self._events = events
        self._threads = ThreadPool(writers)
        self._open = Batch()
        self._under_way = 0
        self._failed = self._closed = False
        #: Operations whose outcome has not come back.
        self.unanswered = 0

    @property
    def full(self) -> bool:
        return self._under_way > self._writers

    def add(self, operation: Operation, on_ack: OnAck) -> None:
        size = len(operation.source or b"")
        if self._open.size + size > self._settings.byte_size:
            self.flush()
        batch = self._open
        if not batch.operations:
            batch.opened = time.monotonic()
        batch.operations.append(operation)
        batch.callbacks.append(on_ack)
        batch.size += size
        self.unanswered += 1
        if len(batch.operations) >= self._settings.bulk_size:
            self.flush()

    def expect(self, resources: int, *, all_known: bool) -> None:
        """Hear how many resources are still to be read."""

    def give_up_waiting(self) -> None:
        """Drop the operations that are not ready to be sent. Here, all are."""

    def flush_if_due(self) -> None:
        if time.monotonic() - self._open.opened >= self._settings.flush_interval:
            self.flush()

    def flush(self) -> None:
        if self._open.operations:
            self._before_sending()
            self._under_way += 1
            self._threads.submit(functools.partial(self._send, self._open))
            self._open = Batch()

    def acknowledge(self, batch: Batch, outcomes: list[Outcome]) -> None:
        self._under_way -= 1
        self.unanswered -= len(batch.operations)
        for on_ack, operation, outcome in zip(
            batch.callbacks, batch.operations, outcomes, strict=True
        ):
            on_ack(operation, outcome)

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._threads.close(_CLOSE_SECONDS)

    def _send(self, batch: Batch) -> None:
        if self._failed:
            return
        try:
            self._events.put(WritesAcknowledged(batch, self._write(batch.operations)))
        except BaseException as error:
            self._failed = True
            self._events.put(ThreadFailed(error))
