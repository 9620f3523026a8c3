"""Wait out a server that is absent, busy or blocked."""

import random
import threading
import time
from collections.abc import Callable

from esx.errors import Unavailable

_FIRST_DELAY, _LONGEST_DELAY = 0.05, 2.0


class Patience:
    """Backs off between the tries of one request, until `seconds` after its first failure."""

    def __init__(
        self,
        seconds: float,
        aborted: threading.Event,
        announce: Callable[[Unavailable], None] | None = None,
    ) -> None:
        self._seconds = seconds
        self._aborted = aborted
        self._announce = announce
        self._deadline: float | None = None
        self._delay = _FIRST_DELAY

    def wait(self, fault: Unavailable) -> None:
        """Sleep before the next try, or raise `fault` if there is to be none."""
        now = time.monotonic()
        if self._deadline is None:
            self._deadline = now + self._seconds
        if now >= self._deadline or self._aborted.is_set():
            raise fault
        if self._announce:
            self._announce(fault)
        if self._aborted.wait(min(self._delay * random.uniform(0.5, 1), self._deadline - now)):
            raise fault
        self._delay = min(self._delay * 2, _LONGEST_DELAY)

    def renew(self) -> None:
        """Start the clock again, because the server has made progress."""
        self._deadline = None
        self._delay = max(self._delay / 2, _FIRST_DELAY)
