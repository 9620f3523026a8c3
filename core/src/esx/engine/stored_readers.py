"""Give stored documents their new readers, without reading their resources again.

As for a write, the ledger forgets what a document holds before the change is sent, and learns it
when that is acknowledged. A resource stays due until then, so a killed pass is taken up again.
"""

from collections import defaultdict

from esx.engine.context import Context
from esx.engine.reader_view import CHOSEN_READERS
from esx.ledger.readers import DueDocument
from esx.readers import NOBODY, Readers
from esx.runtime.signals import Interrupted, StopRequest
from esx.targets.contract import SetsReaders, Target


def begin(context: Context, target: Target, *, plugin_indexes: bool) -> None:
    """Before the listing: find out how readers can be changed, and whether the job's own have."""
    ledger, chosen = context.ledger, context.job.access.chosen
    in_place = isinstance(target, SetsReaders) and target.keeps_fields(context.index)
    context.rewrites_for_readers = plugin_indexes or not in_place
    if (rules := chosen and chosen.rules) == ledger.meta.get(CHOSEN_READERS):
        return
    ledger.meta.set(CHOSEN_READERS, rules)
    ledger.readers.mark_all_due()
    if context.rewrites_for_readers:
        ledger.resources.mark_all_stale(keep_parse_failures=True)
    elif chosen is None:
        # Only a new request can show whether a page is public.
        ledger.readers.mark_unlisted_stale()
    ledger.cursors.forget()


def update(context: Context, target: Target, stop: StopRequest) -> None:
    """After the sweep, when no write is under way."""
    sets, last = context.ledger.readers, 0
    while True:
        rows, documents = sets.due(last)
        if not rows:
            return
        if stop.is_set():
            raise Interrupted
        changes: defaultdict[str, dict[DueDocument, Readers]] = defaultdict(dict)
        unsettled = set()
        for document in documents if isinstance(target, SetsReaders) else ():
            now, eventually = _wanted(document, context.job.access.chosen)
            if now != document.held:
                changes[document.index_name or context.index][document] = now
            if now != eventually:
                unsettled.add(document.row)
        for index, changed in changes.items():
            assert isinstance(target, SetsReaders)
            unsettled |= _send(context, target, index, changed)
        sets.settle(row for row in rows if row not in unsettled)
        last = rows[-1]


def _wanted(document: DueDocument, chosen: Readers | None) -> tuple[Readers, Readers]:
    """Its readers now, and once its resource has been read.

    Text that may be out of date is shown to nobody new: a file may have been opened to others
    just because its secrets were taken out.
    """
    held, listed = document.held or NOBODY, document.listed
    if document.readers_from == "document":
        readers = held if document.current or listed is None else held & listed
        return readers, readers
    if chosen is not None:
        return chosen, chosen
    if listed is None:
        readers = held if document.readers_from == "request" else NOBODY
        return readers, readers
    return (listed if document.current else held & listed), listed


def _send(
    context: Context, target: SetsReaders, index: str, changed: dict[DueDocument, Readers]
) -> set[int]:
    """Return the resources that are still to be dealt with."""
    ledger, left = context.ledger, set()
    lossy = not target.keeps_fields(index)
    if lossy and context.plan.append_only:
        # What the change drops could not be read again from a resource that has gone.
        left = {document.row for document in changed if document.listed == NOBODY}
        changed = {each: readers for each, readers in changed.items() if each.row not in left}
        if left:
            context.counts.notice(
                f"{index} leaves fields out of _source, so documents that have gone from the"
                " source keep their readers. Delete them, or keep every field in _source."
            )
    for document in changed:
        ledger.readers.set_held(document, None, _origin(document))
        if lossy:
            ledger.documents.mark_uncertain(document.index_name, document.id)
            ledger.resources.mark_stale(document.row)
            ledger.cursors.forget()
    ledger.commit()
    if context.options.dry_run:
        context.counts.readers_changed(len(changed))
        return left
    changes = [(each.id, readers, _origin(each)) for each, readers in changed.items()]
    outcomes = target.set_readers(index, changes)
    for (document, readers), outcome in zip(changed.items(), outcomes, strict=True):
        if outcome.error:
            left.add(document.row)
            context.counts.problem(f"A document keeps its former readers: {outcome.error}")
        else:
            ledger.readers.set_held(document, readers, _origin(document))
            context.counts.readers_changed(not outcome.missing)
    return left


def _origin(document: DueDocument) -> str | None:
    """A change ends what a request had shown, but not a hook's say."""
    return "document" if document.readers_from == "document" else None
