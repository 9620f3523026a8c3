"""Run tasks in batches, on workers here or elsewhere."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from esx.runtime.events import BatchDone, Events, ThreadFailed
from esx.runtime.messages import Status, Task, TaskResult
from esx.workers import WorkerLost

_BATCH_SECONDS = 0.05
_BATCH_TASKS = 256
_BATCH_BYTES = 4 * 2**20
_QUEUED_BYTES = 32 * 2**20


class Executor(Protocol):
    """One place where batches run, one after another: `esx.workers.Worker`, or a remote one."""

    def start(self) -> None: ...
    def run(self, items: Sequence[Any]) -> list[Any]: ...
    def kill(self) -> None: ...
    def close(self) -> None: ...


class Pool:
    """Feeds up to `size` executors, each from its own thread, and opens them as work arrives.

    A batch is sized to take about 50 ms, times `stride` for executors that are slow to reach. The
    receiver calls `consumed` for each BatchDone, which holds the executors back when it is behind.
    """

    def __init__(
        self,
        new_executor: Callable[[], Executor],
        size: int,
        events: Events,
        smallest_batch: int = 1,
        stride: int = 1,
    ) -> None:
        self._batch_seconds, self._batch_tasks = _BATCH_SECONDS * stride, _BATCH_TASKS * stride
        self.capacity = 2 * self._batch_tasks * size
        self._new_executor = new_executor
        self.size = size
        self._events = events
        self._smallest_batch = smallest_batch
        self._tasks: deque[Task] = deque()
        self._bytes = 0
        self._changed = threading.Condition()
        self._undelivered = threading.Semaphore(3 * size)
        self._executors: list[tuple[Executor, threading.Thread]] = []
        self._idle = 0
        self._closed = False

    @property
    def full(self) -> bool:
        return self._bytes > _QUEUED_BYTES

    @property
    def closed(self) -> bool:
        return self._closed

    def report_to(self, events: Events) -> None:
        """For the next pass, with nothing under way."""
        self._events = events

    def warm_up(self) -> None:
        with self._changed:
            self._open_executors(2)

    def submit(self, tasks: Sequence[Task], *, first: bool = False) -> None:
        with self._changed:
            if first:
                self._tasks.extendleft(reversed(tasks))
            else:
                self._tasks.extend(tasks)
            self._bytes += sum(task.weight for task in tasks)
            self._open_executors(len(self._tasks) - self._idle)
            self._changed.notify_all()

    def wait_for_room(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._closed or not self.full)

    def consumed(self) -> None:
        self._undelivered.release()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._undelivered.release(self.size)
        for executor, _ in self._executors:
            executor.kill()
        for _, thread in self._executors:
            thread.join()

    def _open_executors(self, wanted: int) -> None:
        for _ in range(0 if self._closed else min(wanted, self.size - len(self._executors))):
            executor = self._new_executor()
            thread = threading.Thread(target=self._drive, args=(executor,), daemon=True)
            self._executors.append((executor, thread))
            self._idle += 1
            thread.start()

    def _drive(self, executor: Executor) -> None:
        try:
            executor.start()
            count = self._smallest_batch
            while self._undelivered.acquire() and (batch := self._take(count)):
                began = time.monotonic()
                finished = self._run(executor, batch)
                pace = (time.monotonic() - began) / len(finished)
                count = min(int(self._batch_seconds / max(pace, 1e-6)), 4 * count)
                count = max(min(count, self._batch_tasks), self._smallest_batch)
                self._events.put(BatchDone(finished))
        except BaseException as error:
            if not self._closed:
                self._events.put(ThreadFailed(error))
        finally:
            executor.close()

    def _take(self, count: int) -> list[Task]:
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self._tasks)
            if self._closed:
                return []
            count = min(count, -(-len(self._tasks) // len(self._executors)))
            batch: list[Task] = []
            size = 0
            while len(batch) < count and size < _BATCH_BYTES:
                batch.append(self._tasks.popleft())
                size += batch[-1].weight
            was_full = self.full
            self._bytes -= size
            self._idle -= 1
            if was_full:
                self._changed.notify_all()
            return batch

    def _run(self, executor: Executor, batch: list[Task]) -> list[tuple[Task, TaskResult]]:
        try:
            results = executor.run(batch)
            finished, rest = list(zip(batch, results, strict=False)), batch[len(results) :]
        except WorkerLost as lost:
            if self._closed:
                raise
            status = Status.FAILED if lost.from_outside else Status.UNREADABLE
            finished = [(batch.pop(lost.position), TaskResult(status, lost.reason))]
            rest = batch
        with self._changed:
            self._idle += 1
        if rest:
            self.submit(rest, first=True)
        return finished
