"""When a request may start, and when it must end."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

_TICK = 0.05


class FetcherClosed(Exception):
    """The fetcher was closed."""


class HostUnavailable(Exception):
    """The request was not sent: its host asked for a long pause, or has stopped answering."""


class HostLimiter:
    """Decides when a request to one host and port may start.

    At most `per_host` run at once, and they start `delay` seconds apart. `overall` limits the
    requests to all hosts together. `unanswered` counts the requests in a row that got no reply.
    """

    def __init__(
        self,
        per_host: int,
        overall: AbstractContextManager[object],
        delay: float,
        closed: threading.Event,
    ) -> None:
        self.delay = delay
        self.unanswered = 0
        self._slots = threading.Semaphore(per_host)
        self._overall = overall
        self._closed = closed
        self._last_start = self._held_until = self._refused_until = float("-inf")
        self._changed = threading.Condition(threading.Lock())

    @contextmanager
    def slot(self) -> Iterator[None]:
        # The host's slot comes first, so that a queue at one host takes nothing from the others.
        with self._slots, self._overall:
            yield

    def hold(self, seconds: float) -> None:
        """Make requests wait for this long."""
        with self._changed:
            self._held_until = max(self._held_until, time.monotonic() + seconds)

    def refuse(self, seconds: float) -> None:
        """Make requests fail for this long."""
        self._refused_until = time.monotonic() + seconds
        self.wake()

    def wake(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def wait_until_due(self) -> None:
        """Call this in a slot, before each try."""
        with self._changed:
            while not self._closed.is_set():
                now = time.monotonic()
                if (left := self._refused_until - now) > 0:
                    raise HostUnavailable(
                        f"the host asks for a pause of {left:,.0f} s (Retry-After)"
                    )
                early = max(self._last_start + self.delay, self._held_until) - now
                if early <= 0:
                    self._last_start = now
                    return
                self._changed.wait(min(early, threading.TIMEOUT_MAX))
        raise FetcherClosed


class Watchdog:
    """One thread that aborts each request that outlives its deadline.

    A socket's own timeout cannot: it starts again with every byte that arrives.
    """

    def __init__(self, closed: threading.Event) -> None:
        self._closed = closed
        self._deadlines: dict[Callable[[], None], float] = {}
        self._lock = threading.Lock()
        self._running = False

    @contextmanager
    def watching(self, abort: Callable[[], None], deadline: float) -> Iterator[None]:
        with self._lock:
            if self._closed.is_set():
                raise FetcherClosed
            self._deadlines[abort] = deadline
            if not self._running:
                threading.Thread(target=self._run, name="esx-http-watchdog", daemon=True).start()
                self._running = True
        try:
            yield
        finally:
            with self._lock:
                del self._deadlines[abort]

    def _run(self) -> None:
        while True:
            time.sleep(_TICK)
            with self._lock:
                now = time.monotonic()
                for abort, deadline in self._deadlines.items():
                    if deadline <= now or self._closed.is_set():
                        abort()
                if not self._deadlines:
                    self._running = False
                    return
