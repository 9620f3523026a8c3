"""Give documents their time of first sight, and remove those that have grown too old."""

import functools
import itertools
from collections.abc import Sequence
from datetime import UTC, datetime
from operator import itemgetter
from typing import Any

import msgspec

from esx.chunking import chunks
from esx.engine import brake
from esx.engine.context import Context
from esx.formats import iso_time
from esx.ledger.ages import Age
from esx.runtime.messages import Entry
from esx.settings.units import Duration
from esx.targets.contract import Readable, Target
from esx.targets.excerpts import moment_of
from esx.targets.fields import first_text

_KEEP = "keep"
_AT_ONCE = 500
# Programs that have no date write the start of 1970 in some zone, or of 1900, or of the year 1.
_NO_DATE = 24 * 3600


def begin(context: Context, target: Target) -> "Retention | None":
    """Before anything is read: leave what is too old to the sweep."""
    if not context.plan.first_seen:
        return None
    retention = Retention(context, target, context.plan.first_seen)
    retention.release_old()
    return retention


class Retention:
    """For a plan with `first_seen`. The index has each time too, so it outlasts the ledger."""

    def __init__(self, context: Context, target: Target, field: str) -> None:
        self._context, self._target, self._field = context, target, field
        self._ages = context.ledger.ages
        self._keep = context.plan.keep

    def release_old(self) -> None:
        for name, group in itertools.groupby(self._ages.unknown(), itemgetter(0)):
            for ids in chunks([key for _, key in group], _AT_ONCE):
                self._learn(name, ids)
        ledger = self._context.ledger
        former = ledger.meta.get(_KEEP)
        # Sources cannot give old documents again, so a slip in a new setting must not be final.
        if self._keep and self._keep < (former or float("inf")):
            old = self._ages.count_older(self._cutoff)
            if not brake.may_expire(self._context, old, str(Duration(self._keep))):
                self._keep = former
        ledger.meta.set(_KEEP, self._keep)
        if self._keep:
            self._ages.release_older(self._cutoff)

    def admit(self, entry: Entry, *, is_taken_over: bool) -> str | None:
        """Add the time of first sight to a document, or say why it is left out."""
        known = self._ages.get(entry.id)
        if known is None and is_taken_over:
            self._learn(entry.index, [entry.id])
            known = self._ages.get(entry.id)
        fields = msgspec.json.decode(entry.source)
        age = self._age(fields, known.first_seen if known else self._context.started)
        # A new date does not bring back what was removed.
        if min(age.dated, (known or age).dated) < self._cutoff:
            return f"older than {Duration(self._keep or 0)}"
        if age != known:
            self._ages.set(entry.id, age)
        if self._field not in fields:
            entry.source = _opening(self._field, age.first_seen) + entry.source[1:]
        return None

    @property
    def _cutoff(self) -> float:
        return self._context.started - (self._keep or float("inf"))

    def _learn(self, name: str, ids: Sequence[str]) -> None:
        """Take ages from the index. A document without a time of first sight gets the present."""
        target = self._target
        stored = target.read(name or target.index, ids) if isinstance(target, Readable) else {}
        for key in ids:
            fields = msgspec.json.decode(stored.get(key, b"{}"))
            first_seen = _time(fields, [self._field]) or self._context.started
            self._ages.set(key, self._age(fields, first_seen))

    def _age(self, fields: dict[str, Any], first_seen: float) -> Age:
        own = _time(fields, self._context.plan.layout.date)
        return Age(first_seen, min(own or first_seen, first_seen))


@functools.lru_cache(maxsize=64)
def _opening(field: str, first_seen: float) -> bytes:
    """The start of a document's JSON. All that are new in a pass have the same."""
    time = iso_time(datetime.fromtimestamp(first_seen, UTC))
    return msgspec.json.encode({field: time})[:-1] + b","


def _time(fields: dict[str, Any], paths: Sequence[str]) -> float | None:
    moment = moment_of(first_text(fields, *paths))
    return time if moment and (time := moment.timestamp()) > _NO_DATE else None
