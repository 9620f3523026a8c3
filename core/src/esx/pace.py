"""Estimate how long the rest of some work will take."""

import time
from collections import deque

# Seconds of work, before its pace says anything about the rest.
_KNOWN_AFTER = 2
_RECENT_SECONDS = 5
_RECENT_SHARE = 0.1


class Pace:
    """Goes by recent work, since a folder of small files may follow one of large ones.

    Recent is the last five seconds, or the last tenth of what is done if that took longer.
    """

    def __init__(self) -> None:
        #: The time and the count, about once a second.
        self._samples: deque[tuple[float, int]] = deque()
        self._done_before = 0

    def seconds_left(self, done: int, left: int) -> float | None:
        """Call it often. What was done before the first call, as by an earlier run, is ignored."""
        now, samples = time.monotonic(), self._samples
        # A count that falls is that of another piece of work.
        if not samples or done < samples[-1][1]:
            samples.clear()
            self._done_before = done
        if not samples or now >= samples[-1][0] + 1:
            samples.append((now, done))
        began, had = now - _RECENT_SECONDS, done - (done - self._done_before) * _RECENT_SHARE
        while len(samples) > 1 and samples[1][0] <= began and samples[1][1] <= had:
            samples.popleft()
        since, before = samples[0]
        is_known = done > before and now >= since + _KNOWN_AFTER
        return (now - since) / (done - before) * left if is_known else None
