"""Run tasks: fetches on threads, the rest in batches on workers."""

import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from esx.model import Content
from esx.runtime.messages import Status, Task, TaskResult
from esx.workers import WorkerLost

Finished = list[tuple[Task, TaskResult]]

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
    """Feeds up to `size` lanes, opening them as work arrives.

    `deliver` gets each finished batch, or an error that ends the run. The receiver calls
    `consumed` once for each batch, which holds the lanes back when it is behind. `stride`
    enlarges batches, for lanes that are slow to reach.
    """

    def __init__(
        self,
        new_lane: Callable[[], Executor],
        size: int,
        deliver: Callable[[Finished | BaseException], None],
        smallest_batch: int = 1,
        stride: int = 1,
    ) -> None:
        self._batch_seconds, self._batch_tasks = _BATCH_SECONDS * stride, _BATCH_TASKS * stride
        self.capacity = 2 * self._batch_tasks * size
        self._new_lane = new_lane
        self._size = size
        self._deliver = deliver
        self._smallest_batch = smallest_batch
        self._tasks: deque[Task] = deque()
        self._bytes = 0
        self._changed = threading.Condition()
        self._undelivered = threading.Semaphore(3 * size)
        self._lanes: list[tuple[Executor, threading.Thread]] = []
        self._idle = 0
        self._closed = False

    @property
    def full(self) -> bool:
        return self._bytes > _QUEUED_BYTES

    def warm_up(self) -> None:
        with self._changed:
            self._open_lanes(2)

    def submit(self, tasks: Sequence[Task], *, first: bool = False) -> None:
        with self._changed:
            if first:
                self._tasks.extendleft(reversed(tasks))
            else:
                self._tasks.extend(tasks)
            self._bytes += sum(task.weight for task in tasks)
            self._open_lanes(len(self._tasks) - self._idle)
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
        self._undelivered.release(self._size)
        for lane, _ in self._lanes:
            lane.kill()
        for _, thread in self._lanes:
            thread.join()

    def _open_lanes(self, wanted: int) -> None:
        for _ in range(0 if self._closed else min(wanted, self._size - len(self._lanes))):
            lane = self._new_lane()
            thread = threading.Thread(target=self._drive, args=(lane,), daemon=True)
            self._lanes.append((lane, thread))
            self._idle += 1
            thread.start()

    def _drive(self, lane: Executor) -> None:
        try:
            lane.start()
            count = self._smallest_batch
            while self._undelivered.acquire() and (batch := self._take(count)):
                began = time.monotonic()
                finished = self._run(lane, batch)
                pace = (time.monotonic() - began) / len(finished)
                count = min(int(self._batch_seconds / max(pace, 1e-6)), 4 * count)
                count = max(min(count, self._batch_tasks), self._smallest_batch)
                self._deliver(finished)
        except BaseException as error:
            if not self._closed:
                self._deliver(error)
        finally:
            lane.close()

    def _take(self, count: int) -> list[Task]:
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self._tasks)
            if self._closed:
                return []
            count = min(count, -(-len(self._tasks) // len(self._lanes)))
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

    def _run(self, lane: Executor, batch: list[Task]) -> Finished:
        try:
            readings = lane.run(batch)
            finished, rest = list(zip(batch, readings, strict=False)), batch[len(readings) :]
        except WorkerLost as lost:
            if self._closed:
                raise
            finished = [(batch.pop(lost.position), TaskResult(Status.UNREADABLE, lost.reason))]
            rest = batch
        with self._changed:
            self._idle += 1
        if rest:
            self.submit(rest, first=True)
        return finished


class Fetchers:
    """Threads that fetch in the main process and pass content on to the pool."""

    def __init__(
        self,
        fetch: Callable[[Task], Content | TaskResult],
        size: int,
        pool: Pool,
        deliver: Callable[[tuple[Task, TaskResult]], None],
    ) -> None:
        self._fetch = fetch
        self._size = size
        self._pool = pool
        self._deliver = deliver
        self._tasks: queue.SimpleQueue[Task | None] = queue.SimpleQueue()
        self._threads = 0
        self._closed = False

    def submit(self, task: Task) -> None:
        self._tasks.put(task)
        if self._threads < self._size:
            self._threads += 1
            # Daemons: a stranger's fetch that never returns must not outlast Ctrl-C.
            threading.Thread(target=self._work, daemon=True).start()

    def close(self) -> None:
        self._closed = True
        for _ in range(self._threads):
            self._tasks.put(None)

    def _work(self) -> None:
        while (task := self._tasks.get()) and not self._closed:
            if self._pool.full:
                self._pool.wait_for_room()
            try:
                found = self._fetch(task)
            except SystemExit:
                found = TaskResult(Status.FAILED, "fetch tried to end the program")
            if isinstance(found, Content):
                task.content = found
                self._pool.submit([task])
            else:
                self._deliver((task, found))
