"""Threads that each own a transformer, and that the main thread can walk away from."""

import queue
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from contextlib import closing, suppress
from typing import Any, TypeVar

from esx import EsxError
from esx.cluster import Cluster
from esx.workers import usable_cores
from esx_reindex.script.calling import Script, Transformer

T = TypeVar("T")
R = TypeVar("R")
_Job = tuple[Future[Any], Callable[[Any, Transformer], Any], Any]


class Stopped(Exception):
    """Ends a lane's work once nobody waits for it."""


def default_lanes(script: Script) -> int:
    # A lane's worker idles while its lane waits for a server.
    return max(3, usable_cores() * 3 // 2) if script.file else 4


class Lanes:
    """`clusters` are those that the work uses, the target last."""

    def __init__(self, count: int, script: Script, *clusters: Cluster) -> None:
        #: On the monotonic clock. After it, `map` raises TimeoutError.
        self.deadline: float | None = None
        self._clusters = clusters
        self._stopped = threading.Event()
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._transformers = [Transformer(script, clusters[-1].connection) for _ in range(count)]
        self._threads = [
            threading.Thread(target=self._serve, args=[transformer], daemon=True)
            for transformer in self._transformers
        ]
        for thread in self._threads:
            thread.start()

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
        return self.map(lambda call, _: call(), calls)

    def pause(self, seconds: float = 0) -> None:
        """For work to call between its steps."""
        if self._stopped.wait(seconds) if seconds > 0 else self._stopped.is_set():
            raise Stopped

    def close(self, patience: float = 2) -> bool:
        """Say whether every lane ended within so many seconds, so that none has a request out."""
        self._stopped.set()
        for transformer in self._transformers:
            transformer.kill()
            self._jobs.put(None)
        deadline = time.monotonic() + patience
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))
        return not any(thread.is_alive() for thread in self._threads)

    def abandon(self, patience: float) -> bool:
        """Close while there is work in hand. The clusters never retry again."""
        for cluster in self._clusters:
            cluster.abort()
        return self.close(patience)

    def _serve(self, transformer: Transformer) -> None:
        with closing(transformer):
            # The first page meets the same fault, and has a caller to tell.
            with suppress(EsxError):
                transformer.start()
            while (job := self._jobs.get()) and not self._stopped.is_set():
                future, work, item = job
                try:
                    future.set_result(work(item, transformer))
                except Exception as error:
                    future.set_exception(error)
