"""What threads tell the main thread."""

import queue
from collections.abc import Callable, Iterator
from contextlib import suppress

from msgspec import Struct

from esx.model import Operation, Outcome
from esx.runtime.messages import Task, TaskResult

#: Called in the main thread, with what became of an operation.
OnAck = Callable[[Operation, Outcome], None]


class Batch(Struct):
    """The operations of one request, each with its callback."""

    operations: list[Operation] = []
    callbacks: list[OnAck] = []
    size: int = 0
    opened: float = 0.0


class ListingReady(Struct, frozen=True):
    """`discover` has filled a batch, or has ended."""


class FetchEnded(Struct, frozen=True):
    """A fetch in the main process left nothing to extract."""

    task: Task
    result: TaskResult


class BatchDone(Struct, frozen=True):
    """A worker has finished some tasks. Call `Pool.consumed` once they are taken in."""

    results: list[tuple[Task, TaskResult]]


class WritesAcknowledged(Struct, frozen=True):
    batch: Batch
    outcomes: list[Outcome]


class VectorsReady(Struct, frozen=True):
    """A worker has embedded some passages, which the main thread is to `take_in`."""

    take_in: Callable[[], None]


class ThreadFailed(Struct, frozen=True):
    """An error that ends the pass."""

    error: BaseException


Event = ListingReady | FetchEnded | BatchDone | WritesAcknowledged | VectorsReady | ThreadFailed


class Events:
    """Any thread may `put`; the main thread alone takes."""

    def __init__(self) -> None:
        self._queue: queue.SimpleQueue[Event] = queue.SimpleQueue()

    def put(self, event: Event) -> None:
        self._queue.put(event)

    def take(self, timeout: float) -> Iterator[Event]:
        """Wait this long for the first event, then give all that are there."""
        with suppress(queue.Empty):
            yield self._queue.get(timeout=timeout)
            while True:
                yield self._queue.get_nowait()
