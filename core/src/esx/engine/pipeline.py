"""The loop of one pass. It alone touches the ledger; threads and workers report to it."""

import queue
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from esx.engine.claims import Claims
from esx.engine.context import Context
from esx.engine.frontier import Frontier
from esx.engine.guards import MassChangeGuard
from esx.ledger.database import merge_ids
from esx.runtime.bulk_buffer import Batch, BulkBuffer
from esx.runtime.listing import Listing
from esx.runtime.messages import Status, Task, TaskResult, uri_bytes
from esx.runtime.pool import Finished, Pool
from esx.runtime.signals import Interrupted

_TICK = 0.03
_REVISIT_INTERVAL = 0.25
# Work that sends nothing, such as pages found unchanged, must outlast a kill too.
_COMMIT_INTERVAL = 1.0
# The failures in a row after which a file is indexed by its name.
_STRIKES = 3
# After Ctrl-C, finished work has this long to reach the target.
_GRACE = 5.0
_LOOKALIKE = (
    "many pages turned identical at once, as with an expired login or a maintenance notice;"
    " if that is right, run again with --allow-mass-delete"
)


class Pipeline:
    def __init__(
        self,
        context: Context,
        events: "queue.SimpleQueue[Any]",
        listing: Listing,
        pool: Pool,
        dispatch: Callable[[list[Task]], None],
        outbox: BulkBuffer,
        index: str,
        stop: threading.Event,
    ) -> None:
        self._context = context
        self._ledger = context.ledger
        self._events = events
        self._listing = listing
        self._pool = pool
        self._dispatch = dispatch
        self._stop = stop
        self.outbox = outbox
        self.frontier = Frontier(context)
        self.claims = Claims(context, outbox, index)
        self.lookalikes = MassChangeGuard(
            self._ledger, enabled=not context.options.allow_mass_delete
        )
        self._finished: deque[Finished] = deque()
        self._under_way: set[int] = set()
        self._revisited: set[int] = set()
        self._revisit_at = 0.0
        self._committed_at = time.monotonic()
        self._denied: set[int] = set()
        self._capacity = max(pool.capacity, 4 * context.plan.fetch_threads)

    def drain(self) -> None:
        """Run until everything found has been read and acknowledged."""
        frontier, listing, outbox = self.frontier, self._listing, self.outbox
        while not self._stop.is_set():
            if frontier.wants_listing:
                listing.hand_over(frontier.receive)
            room = 0 if self._pool.full else self._capacity - len(self._under_way)
            if tasks := frontier.take(room, listing_done=listing.exhausted):
                self._under_way.update(task.row for task in tasks)
                self._dispatch(tasks)
            self._queue_due()
            if not self._under_way and frontier.stop_at_limit():
                listing.close()
            idle = not self._under_way and not frontier.waiting and listing.exhausted
            self._release_lookalikes(everything=idle)
            if not idle:
                outbox.flush_if_due()
            elif outbox.unanswered:
                outbox.flush()
            else:
                return
            # Unchanged resources may have led to more, which no event will announce.
            more = not self._under_way and frontier.waiting and listing.exhausted
            self._receive(0 if more else _TICK)
        self._wind_down()

    def wait_for_room(self) -> None:
        """Take acknowledgements until the outbox can hold more."""
        while self.outbox.full and not self._stop.is_set():
            self._receive(_TICK)
        if self._stop.is_set():
            self._wind_down()

    def abandon(self, reason: str) -> None:
        """The target is lost: account for what was sent and never acknowledged."""
        for delivery in self.claims.unsettled.values():
            self.claims.fail(delivery.task, reason)

    def _wind_down(self) -> None:
        self._listing.close()
        self._pool.close()
        deadline = time.monotonic() + _GRACE
        self._receive(0)
        while (self.outbox.unanswered or self._finished) and time.monotonic() < deadline:
            self.outbox.flush()
            self._receive(_TICK)
        raise Interrupted

    def _receive(self, timeout: float) -> None:
        acknowledged = False
        try:
            event = self._events.get(timeout=timeout)
            while True:
                if isinstance(event, list):
                    self._finished.append(event)
                elif isinstance(event, tuple):
                    self._finish(*event)
                elif isinstance(event, Batch):
                    self.outbox.acknowledge(event)
                    acknowledged = True
                elif isinstance(event, BaseException):
                    raise event
                event = self._events.get_nowait()
        except queue.Empty:
            pass
        if acknowledged or time.monotonic() - self._committed_at > _COMMIT_INTERVAL:
            self._ledger.commit()
            self._committed_at = time.monotonic()
        while self._finished and not self.outbox.full:
            for task, reading in self._finished.popleft():
                self._finish(task, reading)
            self._pool.consumed()

    def _finish(self, task: Task, reading: TaskResult) -> None:
        status, row, depth = reading.status, task.row, task.resource.depth
        if task.last_resort:
            reading = self._judge_last_resort(task, reading)
            status = reading.status
        elif status in (Status.UNREADABLE, Status.DENIED) and self._last_strike(row):
            if status is Status.DENIED:
                self._denied.add(row)
            task.last_resort = f"indexed by name only: {reading.reason}"
            return self._dispatch([task])
        source = self._context.sources[task.resource.source]
        is_barred = status is Status.DEFERRED and any(gap.if_known for gap in reading.gaps)
        if is_barred and self._has_documents(task):
            status = Status.FAILED
            reading = TaskResult(status, reading.reason)
        for gap in reading.gaps:
            if status is Status.DEFERRED and gap.expected and gap.scope == task.resource.uri:
                self._pass_over(task, reading)
            else:
                self._context.gap(source, gap)
        fruitful = bool(reading.entries)
        if status in (Status.READ, Status.GONE, Status.SKIPPED):
            self._take_in(task, reading)
        elif status is Status.UNCHANGED:
            fruitful = self.frontier.count_unchanged(row, depth)
            self._context.report.skipped -= not fruitful and "uncounted" in task.resource.meta
            self.claims.confirm(task, reading.version)
        elif status is Status.DEFERRED:
            self._context.report.skipped += 1
            self._ledger.execute(
                "UPDATE resources SET reason = ? WHERE id = ? AND documents = 0",
                (reading.reason, row),
            )
            self.frontier.replay(row, depth)
            self.claims.schedule(task)
        else:
            source.had_failures = True
            self.claims.fail(task, reading.reason or "failed", strike=status is not Status.FAILED)
            self.frontier.replay(row, depth)
        task.content = task.resource.data = None
        self._under_way.discard(row)
        self.frontier.finished(task, fruitful=fruitful)

    def _pass_over(self, task: Task, reading: TaskResult) -> None:
        """A resource that may not be looked at hides nothing, as long as its links are known."""
        context = self._context
        if self._has_documents(task):
            message = f"{task.resource.uri}: {reading.reason}. Its document was kept as it was."
            context.report.remark(context.clean(message), problem=False)
            context.sources[task.resource.source].had_failures |= task.known_version is None

    def _has_documents(self, task: Task) -> bool:
        uri = uri_bytes(task.resource.uri)
        return self._context.has_documents(self._context.sources[task.resource.source], uri, uri)

    def _take_in(self, task: Task, reading: TaskResult) -> None:
        source, depth = self._context.sources[task.resource.source], task.resource.depth
        links = self.frontier.follow(source, reading.links, depth) if reading.links else None
        if task.last_resort or reading.gaps:
            # It was not read in full, so its former links still count.
            former = self._ledger.one("SELECT links FROM resources WHERE id = ?", task.row)
            links = merge_ids(former, links)
            self.frontier.replay(task.row, depth)
        if self.lookalikes.hold(task, reading, links):
            self.frontier.replay(task.row, depth)
        else:
            self.claims.accept(task, reading, links)

    def _release_lookalikes(self, *, everything: bool) -> None:
        for held, suspect in self.lookalikes.release(everything=everything):
            if suspect:
                self._context.sources[held.task.resource.source].had_failures = True
                self.claims.fail(held.task, _LOOKALIKE)
            else:
                self.claims.accept(held.task, held.reading, held.links)

    def _last_strike(self, row: int) -> bool:
        strikes = self._ledger.one("SELECT strikes FROM resources WHERE id = ?", row)
        return bool(strikes == _STRIKES - 1)

    def _judge_last_resort(self, task: Task, reading: TaskResult) -> TaskResult:
        if reading.status is not Status.READ or not reading.entries:
            return TaskResult(Status.UNREADABLE, str(task.last_resort).partition(": ")[2])
        if task.row in self._denied:
            reading.version = None
        return reading

    def _queue_due(self) -> None:
        """While first visits keep a scheduled pass open, let resources that fall due go ahead."""
        context, now = self._context, time.time()
        if not context.options.revisit or not context.plan.next_visit or now < self._revisit_at:
            return
        self._revisit_at = now + _REVISIT_INTERVAL
        if self._under_way <= self._revisited or self.frontier.waiting:
            return
        query = "SELECT id FROM resources WHERE due BETWEEN ? AND ? AND error IS NULL"
        due = [
            row
            for (row,) in self._ledger.execute(query, (context.report.started, now))
            if self.frontier.seen[row] and row not in self._under_way
        ]
        self._revisited.update(due)
        self.frontier.revisit(due, in_full=False)
