"""The loop of one pass."""

import time
from collections import deque
from collections.abc import Callable
from typing import assert_never

from esx.engine.claims import Claims
from esx.engine.context import Context
from esx.engine.duplicates import Duplicates
from esx.engine.frontier import Frontier
from esx.engine.results import ResultHandler
from esx.runtime.bulk_buffer import BulkBuffer
from esx.runtime.dispatcher import Dispatcher
from esx.runtime.events import (
    BatchDone,
    Events,
    FetchEnded,
    ListingReady,
    ThreadFailed,
    VectorsReady,
    WritesAcknowledged,
)
from esx.runtime.listing import Listing
from esx.runtime.messages import Task, TaskResult
from esx.runtime.signals import Interrupted, StopRequest

_TICK = 0.03
_REVISIT_INTERVAL = 0.25
# Work that sends nothing, such as pages found unchanged, must outlast a kill too.
_COMMIT_INTERVAL = 1.0
# After Ctrl-C, finished work has this long to reach the target.
_GRACE = 5.0


class Pipeline:
    """Moves work through the stages of a pass, in the main thread, which alone uses the ledger.

    1. `Listing` runs `discover`, and the `Frontier` picks what may have changed.
    2. The `Dispatcher` has those resources fetched, extracted and mapped.
    3. The `ResultHandler` judges each result, and gives its links back to the frontier.
    4. `Claims` puts the documents on record, and the `BulkBuffer` sends them.

    Other threads report through events. A stage takes no more while the next one is full, so
    memory stays flat however large the source is.
    """

    def __init__(
        self,
        context: Context,
        events: Events,
        listing: Listing,
        dispatcher: Dispatcher,
        buffer: BulkBuffer,
        stop: StopRequest,
    ) -> None:
        self._context = context
        self._events = events
        self._listing = listing
        self._dispatcher = dispatcher
        self._stop = stop
        self.buffer = buffer
        self.frontier = Frontier(context)
        self.duplicates = Duplicates(context)
        self.claims = Claims(context, buffer, self.duplicates, self.frontier.seen)
        self.results = ResultHandler(context, self.frontier, self.claims)
        self._finished: deque[list[tuple[Task, TaskResult]]] = deque()
        self._under_way: set[int] = set()
        self._revisited: set[int] = set()
        self._read = 0
        self._revisit_at = 0.0
        self._committed_at = time.monotonic()

    def drain(self, meanwhile: Callable[[], None] | None = None) -> None:
        """Run until everything found has been read and acknowledged."""
        frontier, listing, buffer = self.frontier, self._listing, self.buffer
        while not self._stop.is_set():
            if meanwhile:
                meanwhile()
            counting = buffer.is_slow or self._context.options.count_ahead
            if frontier.wants_listing or (counting and frontier.can_look_ahead):
                listing.hand_over(frontier.receive)
            room = self._dispatcher.room(len(self._under_way))
            if tasks := frontier.take(room, listing_done=listing.exhausted):
                self._under_way.update(task.row for task in tasks)
                self._dispatcher.submit(tasks)
            left = len(self._under_way) + frontier.queued
            buffer.expect(left, all_known=listing.exhausted)
            exact = listing.exhausted and not frontier.has_met_links
            self._context.counts.resources_read(self._read, left, exact=exact)
            self._queue_due()
            if not self._under_way and frontier.stop_at_limit():
                listing.close()
            at_rest = not self._under_way and listing.exhausted
            idle = at_rest and not frontier.waiting
            self.results.release_held(everything=idle)
            if not idle:
                buffer.flush_if_due()
            elif buffer.unanswered:
                buffer.flush()
            else:
                return
            # Unchanged resources may have led to more, which no event will announce.
            self._receive(0 if at_rest and frontier.waiting else _TICK)
        self._wind_down()

    def rows_in_progress(self) -> set[int]:
        """The resources that were listed, and are not yet on record as read."""
        waiting = (*self.results.locked_out, *self.results.guard.held(), *self.frontier.ready())
        return self._under_way.union(self.claims.pending_rows(), (task.row for task in waiting))

    def wait_for_room(self) -> None:
        """Take acknowledgements until the buffer can hold more."""
        while self.buffer.full and not self._stop.is_set():
            self._receive(_TICK)
        if self._stop.is_set():
            self._wind_down()

    def _wind_down(self) -> None:
        self._listing.close()
        self._dispatcher.pool.close()
        self.buffer.give_up_waiting()
        deadline = time.monotonic() + _GRACE
        self._receive(0)
        while (self.buffer.unanswered or self._finished) and time.monotonic() < deadline:
            self.buffer.flush()
            self._receive(_TICK)
        raise Interrupted

    def _receive(self, timeout: float) -> None:
        acknowledged = False
        for event in self._events.take(timeout):
            match event:
                case FetchEnded(task, result):
                    self._finish(task, result)
                case BatchDone(results):
                    self._finished.append(results)
                case WritesAcknowledged(batch, outcomes):
                    self.buffer.acknowledge(batch, outcomes)
                    acknowledged = True
                case VectorsReady(take_in):
                    take_in()
                case ListingReady():
                    pass  # It has ended the wait, and `drain` takes the batch.
                case ThreadFailed(error):
                    raise error
                case _:
                    assert_never(event)
        if acknowledged or time.monotonic() - self._committed_at > _COMMIT_INTERVAL:
            self._context.ledger.commit()
            self._committed_at = time.monotonic()
        while self._finished and not self.buffer.full:
            for task, result in self._finished.popleft():
                self._finish(task, result)
            self._dispatcher.pool.consumed()

    def _finish(self, task: Task, result: TaskResult) -> None:
        if not self.results.tries_again(task, result):
            self.results.handle(task, result)
            self._read += 1
        self._under_way.discard(task.row)

    def _queue_due(self) -> None:
        """While first visits keep a scheduled pass open, let resources that fall due go ahead."""
        context, now = self._context, time.time()
        if not context.options.revisit or not context.plan.next_visit or now < self._revisit_at:
            return
        self._revisit_at = now + _REVISIT_INTERVAL
        if self._under_way <= self._revisited or self.frontier.waiting:
            return
        due = [
            row
            for row in context.ledger.resources.due_between(context.started, now)
            if row in self.frontier.seen and row not in self._under_way
        ]
        self._revisited.update(due)
        self.frontier.revisit(due, in_full=False)
