"""Decide when the next full pass is due."""

import math
import time

from esx.engine.run import Pass

# After a pass that could not do its work, the next comes no later than this.
_RETRY_SECONDS = 60


class Timetable:
    """Regular passes come at the update rate. Changes and faults may ask for early ones."""

    def __init__(self) -> None:
        self._regular = 0.0
        self._early = math.inf
        self._rested = 0.0
        self._backoff = 0.0

    def wait(self) -> float:
        return max(0, min(self._regular, self._early) - time.monotonic())

    def is_regular_due(self) -> bool:
        return time.monotonic() >= self._regular

    def ask_for_full_pass(self) -> None:
        self._early = min(self._early, self._rested)

    def check_soon(self) -> None:
        """Only a full pass can tell that a fault is over."""
        self._early = min(self._early, time.monotonic() + _RETRY_SECONDS)

    def full_pass_ended(self, ended: Pass, *, watching: bool) -> None:
        now, report, early = time.monotonic(), ended.report, ended.options.early
        if not early:
            self._regular = now + ended.plan.update_rate
        if report.next_due is not None:
            self._regular = min(self._regular, now + report.next_due - time.time())
        self._early = math.inf
        self._backoff = 0 if ended.complete else max(1, 2 * self._backoff)
        # Changes that keep asking for full passes get at most half of the time.
        self._rested = now + min(max(self._backoff, report.seconds * early), _RETRY_SECONDS)
        if watching and not ended.complete:
            self.ask_for_full_pass()
        elif not ended.context:
            self.check_soon()
