"""Threads that take calls from one queue."""

import queue
import threading
import time
from collections.abc import Callable


class ThreadPool:
    """Runs calls in order on up to `size` threads, which start as calls arrive.

    Unlike those of `concurrent.futures`, the threads are daemons, so a call that never returns
    cannot outlast Ctrl-C. A call must report its own errors. Submit from one thread only.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._calls: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._closed = False

    def submit(self, call: Callable[[], object]) -> None:
        self._calls.put(call)
        if len(self._threads) < self._size:
            self._threads.append(threading.Thread(target=self._work, daemon=True))
            self._threads[-1].start()

    def close(self, timeout: float = 0) -> bool:
        """Drop the calls that wait. Return whether the running ones ended within `timeout`."""
        self._closed = True
        for _ in self._threads:
            self._calls.put(None)
        deadline = time.monotonic() + timeout
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))
        return not any(thread.is_alive() for thread in self._threads)

    def _work(self) -> None:
        while (call := self._calls.get()) and not self._closed:
            call()
            del call  # Or an idle thread would keep the last call's data alive.
