"""Wait between the tries of a request, twice as long each time."""

import math
import random
import threading
import time
from collections.abc import Callable


class Backoff:
    """The delays for one request. It belongs to one thread.

    Delays start at `first` seconds and double up to `longest`. `jitter` shortens each by up to
    half, so that threads which failed together do not retry together. Retrying ends once `stop`
    is set, or `give_up_after` seconds after the first failure. `on_retry` hears of each wait.
    """

    def __init__(
        self,
        stop: threading.Event,
        *,
        first: float,
        longest: float = math.inf,
        jitter: bool = False,
        give_up_after: float = math.inf,
        on_retry: Callable[[Exception], None] | None = None,
    ) -> None:
        self._stop = stop
        self._first = self._delay = first
        self._longest = longest
        self._jitter = jitter
        self._give_up_after = give_up_after
        self._on_retry = on_retry
        self._deadline: float | None = None

    def wait(self, fault: Exception) -> None:
        """Sleep before the next try, or raise `fault` if there is to be none."""
        now = time.monotonic()
        if self._deadline is None:
            self._deadline = now + self._give_up_after
        if now >= self._deadline or self._stop.is_set():
            raise fault
        if self._on_retry:
            self._on_retry(fault)
        delay = self._delay * random.uniform(0.5, 1) if self._jitter else self._delay
        if self._stop.wait(min(delay, self._deadline - now)):
            raise fault
        self._delay = min(self._delay * 2, self._longest)

    def renew(self) -> None:
        """Start the clock again and halve the delay, because the server has made progress."""
        self._deadline = None
        self._delay = max(self._delay / 2, self._first)
