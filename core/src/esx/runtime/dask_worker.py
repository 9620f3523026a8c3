"""What runs on a Dask worker: it hands each batch to a supervised child, as a local executor does.

The child is the only place where a connector or plugin is imported, so a long-lived worker never
runs stale code, and a file that hangs or fills memory costs the cluster no worker.
"""

import os
import pickle
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import closing, suppress
from typing import Any

from msgspec import Struct

from esx.errors import EsxError, UsageError
from esx.plugins.digests import code_digest
from esx.runtime.messages import Task, TaskResult
from esx.runtime.task_runner import WorkerConfig, start_runner
from esx.workers import Clock, Handler, Worker

# A coordinator that was killed cannot close its children, so a child ends when left this long.
_IDLE_SECONDS = 10
_CANCEL_INTERVAL = 0.5
# After this, the rest of a batch goes back, for an idle worker to take.
_BATCH_SECONDS = 1.0


class BatchRequest(Struct):
    """A batch of the pass `key`. Dask carries the pickles without looking into them.

    `setup` holds the WorkerConfig and the digests of the coordinator's code. `paths` are the
    files that the worker must be able to see. The batch ends when its documents fill `max_bytes`.
    `new_child` asks for a new child process.
    """

    key: str
    setup: bytes
    tasks: bytes = b""
    paths: tuple[str, ...] = ()
    max_bytes: int = 1
    new_child: bool = False

    def __repr__(self) -> str:
        # Dask logs the arguments of a task that fails, and the setup hold passwords.
        return f"<esx batch of {self.key}>"


class MissingPaths(Struct):
    """The answer to a request that was not begun, since these paths are missing on the worker."""

    worker: str
    paths: list[str]


def read_batch(request: BatchRequest) -> bytes | MissingPaths | EsxError:
    """The Dask task: the pickled results of the first tasks. Faults are returned, not raised."""
    from distributed import get_worker

    host: Any = get_worker()
    name = worker_label(host.address, host.name)
    # A hook would take a missing mount for removed files, and their documents would be deleted.
    if missing := [path for path in request.paths if not os.access(path, os.F_OK)]:
        return MissingPaths(name, missing)
    key = host.get_current_task()

    def cancelled() -> bool:
        return getattr(host.state.tasks.get(key), "state", "cancelled") == "cancelled"

    answer = _children(host).run(request, cancelled)
    if isinstance(answer, UsageError):
        # It joined after the others were checked.
        return UsageError(f"On Dask worker {name}: {answer}")
    return answer


async def prepare(request: BatchRequest, dask_worker: Any) -> bytes | EsxError:
    """Start a child, which shows whether this worker has what the job needs."""
    import asyncio

    return await asyncio.to_thread(_children(dask_worker).run, request, lambda: False)


def close_children(key: str, dask_worker: Any) -> None:
    _children(dask_worker).close(key)


def start_checked_runner(setup: bytes, clock: Clock) -> Handler:
    config, digests = pickle.loads(setup)
    for name, (label, expected) in digests.items():
        found = code_digest(name)
        if found is None:
            raise UsageError(f"{label} is missing")
        if found != expected:
            raise UsageError(f"{label} is not the same code as here")
    read = start_runner(config, clock)
    return lambda batches: (_read_pickled(read, clock, *batch) for batch in batches)


def _read_pickled(read: Handler, clock: Clock, pickled: bytes, max_bytes: int) -> bytes:
    """A batch stays pickled all the way to the child, which spares the Dask worker that work."""
    tasks: list[Task] = pickle.loads(pickled)
    results: list[TaskResult] = []
    deadline = time.monotonic() + _BATCH_SECONDS
    while len(results) < len(tasks) and max_bytes > 0:
        for result in read(tasks[len(results) :]):
            results.append(result)
            clock.start(min(len(results), len(tasks) - 1))
            max_bytes -= sum(len(entry.source) for entry in result.entries)
            if max_bytes <= 0:
                break
        if time.monotonic() > deadline:
            break
    return pickle.dumps(results, pickle.HIGHEST_PROTOCOL)


class _Child:
    """A Worker on a thread of its own, since on Linux it ends with the thread that began it."""

    def __init__(
        self, request: BatchRequest, scratch: str, retire: Callable[["_Child"], bool]
    ) -> None:
        config: WorkerConfig = pickle.loads(request.setup)[0]
        self.key = request.key
        self._worker = Worker(start_checked_runner, request.setup, config.job.limits, scratch)
        self._requests: queue.SimpleQueue[tuple[BatchRequest, Future[bytes]] | None] = (
            queue.SimpleQueue()
        )
        threading.Thread(target=self._serve, args=(retire,), daemon=True).start()

    def submit(self, request: BatchRequest) -> Future[bytes]:
        answer: Future[bytes] = Future()
        self._requests.put((request, answer))
        return answer

    def end(self) -> None:
        self._worker.kill()
        self._requests.put(None)

    def _serve(self, retire: Callable[["_Child"], bool]) -> None:
        with closing(self._worker):
            while True:
                try:
                    queued = self._requests.get(timeout=_IDLE_SECONDS)
                except queue.Empty:
                    if retire(self):
                        return
                    continue
                if queued is None:
                    return
                request, answer = queued
                try:
                    answer.set_result(self._read(request))
                except Exception as error:
                    answer.set_exception(error)

    def _read(self, request: BatchRequest) -> bytes:
        if request.new_child:
            self._worker.close()
        self._worker.start()
        return self._worker.run([(request.tasks, request.max_bytes)])[0] if request.tasks else b""


class _Children:
    """The children of one Dask worker that wait for their pass's next batch."""

    def __init__(self, scratch: str) -> None:
        self._scratch = scratch
        self._idle: list[_Child] = []
        self._lock = threading.RLock()

    def run(self, request: BatchRequest, cancelled: Callable[[], bool]) -> bytes | EsxError:
        with self._lock:
            waiting = (child for child in reversed(self._idle) if child.key == request.key)
            child = next(waiting, None) or _Child(request, self._scratch, self._retire)
            self._retire(child)
        answer = child.submit(request)
        while not wait([answer], _CANCEL_INTERVAL).done:
            if cancelled():
                child.end()
                return EsxError("the batch was cancelled")
        with self._lock:
            self._idle.append(child)
        try:
            return answer.result()
        except EsxError as error:
            return error

    def close(self, key: str | None = None) -> None:
        """End the children of one pass. Dask calls it too, without a key, when a worker closes."""
        with self._lock:
            for child in [child for child in self._idle if key in (None, child.key)]:
                self._retire(child)
                child.end()

    def _retire(self, child: _Child) -> bool:
        """Take a child off the idle list. False if it was not there: a batch has claimed it."""
        with self._lock, suppress(ValueError):
            self._idle.remove(child)
            return True
        return False


def _children(host: Any) -> _Children:
    # Dask clears a worker's own folder, even after it was killed.
    children: _Children = host.extensions.setdefault("esx", _Children(host.local_directory))
    return children


def worker_label(address: str, name: object) -> str:
    return address if name in (None, address) else f"{name} ({address})"
