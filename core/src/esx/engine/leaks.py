"""Mask the keys that 0.1.0 stored, where reading the source again cannot.

An append-only job keeps documents that their source no longer has, such as a feed's old entries.
Those are read from the index and written back, once for each ledger.
"""

import itertools
from collections.abc import Sequence
from operator import itemgetter

import msgspec

from esx.chunking import chunks
from esx.engine.context import Context
from esx.ledger.leftovers import Leftovers
from esx.model import Operation
from esx.targets.contract import Readable, Target

_DONE = "leaks masked"
_AT_ONCE = 200


def mask(context: Context, target: Target) -> None:
    """Call it after the sweep."""
    ledger, mask_links = context.ledger, context.job.secrets.mask_links
    if ledger.meta.get(_DONE) or context.options.dry_run:
        return
    leftovers, errors = Leftovers(ledger.database), []
    for row, owner, label in leftovers.sources():
        if row not in context.sources_by_id:
            ledger.sources.register(owner, mask_links(label))
    if context.plan.append_only and isinstance(target, Readable):
        for name, group in itertools.groupby(leftovers.documents(), itemgetter(0)):
            for ids in chunks([key for _, key in group], _AT_ONCE):
                errors += _rewrite(context, target, name or context.index, ids)
        for stored in list(ledger.resources.stored(ledger.absent.rows())):
            if (masked := mask_links(stored.uri)) != stored.uri:
                ledger.resources.rename(stored.source, stored.uri, masked)
    if error := next(filter(None, errors), None):
        context.counts.problem(f"A key in an old document could not be masked: {error}")
    else:
        ledger.meta.set(_DONE, True)


def _rewrite(
    context: Context, target: Readable, index: str, ids: Sequence[str]
) -> list[str | None]:
    """The error of each write, or None."""
    operations = []
    for key, source in target.read(index, ids).items():
        fields = msgspec.json.decode(source)
        if (masked := context.job.secrets.mask_links(fields)) != fields:
            operations.append(Operation(index, key, msgspec.json.encode(masked), replaces=True))
    return [outcome.error for outcome in target.write(operations)] if operations else []
