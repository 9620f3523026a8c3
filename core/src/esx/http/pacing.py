"""When a request may start, and when it must end."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_TICK = 0.05


class Stopped(Exception):
    """The fetcher was closed."""


class Refused(Exception):
    """The host asked to be left alone for longer than is waited."""


class Host:
    """A context manager that waits for a turn at one host and port."""

    def __init__(self, slots: int, delay: float, closed: threading.Event) -> None:
        self.delay = delay
        self._free = slots
        self._closed = closed
        self._last_start = self._held_until = self._refused_until = float("-inf")
        self._changed = threading.Condition(threading.Lock())

    def __enter__(self) -> None:
        with self._changed:
            while not self._closed.is_set():
                now = time.monotonic()
                if (left := self._refused_until - now) > 0:
                    raise Refused(f"the host asks for a pause of {left:,.0f} s (Retry-After)")
                early = max(self._last_start + self.delay, self._held_until) - now
                if self._free and early <= 0:
                    self._free -= 1
                    self._last_start = now
                    if self._free:
                        self._changed.notify()
                    return
                self._changed.wait(min(early, threading.TIMEOUT_MAX) if early > 0 else None)
        raise Stopped

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._free += 1
            self._changed.notify()

    def hold(self, seconds: float) -> None:
        with self._changed:
            self._held_until = max(self._held_until, time.monotonic() + seconds)

    def refuse(self, seconds: float) -> None:
        self._refused_until = time.monotonic() + seconds
        self.wake()

    def wake(self) -> None:
        with self._changed:
            self._changed.notify_all()


class Watchdog:
    """One thread that cuts short whatever outlives its deadline.

    A socket's own timeout cannot: it starts again with every byte that arrives.
    """

    def __init__(self, closed: threading.Event) -> None:
        self._closed = closed
        self._deadlines: dict[Callable[[], None], float] = {}
        self._lock = threading.Lock()
        self._running = False

    @contextmanager
    def watching(self, cut: Callable[[], None], deadline: float) -> Iterator[None]:
        with self._lock:
            if self._closed.is_set():
                raise Stopped
            self._deadlines[cut] = deadline
            if not self._running:
                threading.Thread(target=self._run, name="esx-http-watchdog", daemon=True).start()
                self._running = True
        try:
            yield
        finally:
            with self._lock:
                del self._deadlines[cut]

    def _run(self) -> None:
        while True:
            time.sleep(_TICK)
            with self._lock:
                now = time.monotonic()
                for cut, deadline in self._deadlines.items():
                    if deadline <= now or self._closed.is_set():
                        cut()
                if not self._deadlines:
                    self._running = False
                    return
