"""When a feed is next due."""

import time
from typing import Any

from esx import Job, Visit
from esx_rss.subscriptions import Subscriptions

_HOUR = 3600
_WEEK = 7 * 24 * _HOUR
_LONGEST_BACKOFF = 6 * _HOUR


def next_visit(job: Job, visit: Visit) -> float:
    feed, settings = job.shared(Subscriptions).of(visit.resource), job.settings
    interval: float = feed.update_rate or settings.update_rate
    ignore_ttl = settings.ignore_ttl if feed.ignore_ttl is None else feed.ignore_ttl
    if (ttl := visit.memo.get("ttl")) and not ignore_ttl:
        # Some feeds state years, or seconds where minutes are due.
        interval = min(60 * ttl, _WEEK)
    if visit.failures:
        interval = max(interval, min(interval * 2 ** min(visit.failures, 30), _LONGEST_BACKOFF))
    return _first_allowed(visit.time + interval, visit.memo)


def _first_allowed(due: float, memo: dict[str, Any]) -> float:
    """Move past `skipHours` and `skipDays`, which are in GMT, unless they leave no time at all."""
    for hour in range(int(due // _HOUR * _HOUR), int(due + _WEEK), _HOUR):
        clock = time.gmtime(hour)
        if clock.tm_hour not in memo.get("hours", ()) and clock.tm_wday not in memo.get("days", ()):
            return max(due, hour)
    return due
