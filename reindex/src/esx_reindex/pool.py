"""The threads that copy parts side by side."""

import queue
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from contextlib import closing, suppress
from functools import partial
from typing import Any, Self, TypeVar

from esx import EsxError
from esx.cluster import Cluster
from esx.workers import ThreadPool, usable_cores
from esx_reindex.script.calling import Script, Transformer

T = TypeVar("T")
R = TypeVar("R")
_Job = tuple[Future[Any], Callable[[Any, Transformer], Any], Any]
_STOP_SECONDS = 2


class Cancelled(Exception):
    """Ends a thread's work once the pool is closed."""


def default_concurrency(script: Script) -> int:
    # A script's process idles while its thread waits for a server, so there are more than cores.
    return max(3, usable_cores() * 3 // 2) if script.file else 4


class CopyPool:
    """Threads that each own a Transformer, and so one process of the script.

    The main thread only waits for them. It can therefore give up at a deadline or on Ctrl-C, even
    while a request hangs. `clusters` are those that the work uses, the target last.
    """

    def __init__(self, count: int, script: Script, *clusters: Cluster) -> None:
        #: On the monotonic clock. After it, `map` raises TimeoutError.
        self.deadline: float | None = None
        self._clusters = clusters
        self._stopped = threading.Event()
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._transformers = [Transformer(script, clusters[-1].connection) for _ in range(count)]
        self._threads = ThreadPool(count)
        for transformer in self._transformers:
            self._threads.submit(partial(self._serve, transformer))

    def map(self, work: Callable[[T, Transformer], R], items: Iterable[T]) -> list[R]:
        """Raises the first failure at once; the caller must then `abandon`."""
        left = None if self.deadline is None else self.deadline - time.monotonic()
        if left is not None and left <= 0:
            raise TimeoutError
        futures: list[Future[R]] = []
        for item in items:
            futures.append(Future())
            self._jobs.put((futures[-1], work, item))
        done, pending = wait(futures, left, FIRST_EXCEPTION)
        for future in done:
            future.result()
        if pending:
            raise TimeoutError
        return [future.result() for future in futures]

    def together(self, *calls: Callable[[], R]) -> list[R]:
        """Run these calls side by side, under the deadline."""
        return self.map(lambda call, _: call(), calls)

    def pause(self, seconds: float = 0) -> None:
        """Sleep, or raise Cancelled if the pool is closed. Work calls it between its steps."""
        if self._stopped.wait(seconds) if seconds > 0 else self._stopped.is_set():
            raise Cancelled

    def close(self, timeout: float = 2) -> bool:
        """Return whether every thread ended within `timeout`, so that no request is pending."""
        self._stopped.set()
        for transformer in self._transformers:
            transformer.kill()
            self._jobs.put(None)
        return self._threads.close(timeout)

    def abandon(self, timeout: float) -> bool:
        """Close without finishing the work. The clusters never retry again."""
        for cluster in self._clusters:
            cluster.abort()
        return self.close(timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *details: object) -> None:
        (self.abandon if failure else self.close)(_STOP_SECONDS)

    def _serve(self, transformer: Transformer) -> None:
        with closing(transformer):
            # A failure to start recurs on the first page, where it reaches the caller.
            with suppress(EsxError):
                transformer.start()
            while (job := self._jobs.get()) and not self._stopped.is_set():
                future, work, item = job
                try:
                    future.set_result(work(item, transformer))
                except Exception as error:
                    future.set_exception(error)
