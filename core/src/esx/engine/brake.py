"""Withhold deletes that look like an accident: an unmounted disk, an emptied site."""

from collections import defaultdict
from typing import NamedTuple

from esx.engine.context import Context, folders_of

# A source may lose half of its documents, or this many, without a question.
_FREE_DELETES = 20
_EARLIER = "earlier deletes"


class _Record(NamedTuple):
    """Kept between two regular passes, so that a mass delete cannot get through in pieces."""

    #: The documents that a source has lost, less those that passes over changes have added.
    lost: int = 0
    #: Deletes were withheld, which a pass over changes does not see.
    holding: bool = False


def apply(context: Context, marked: dict[int, set[str]]) -> list[int]:
    """Take withheld resources off the absent list. Return the sources that must lose nothing.

    `marked` has, by source, the folders whose documents go without a question.
    """
    ledger = context.ledger
    _check_volumes(context, marked)
    earlier = ledger.meta.get(_EARLIER) or {}
    if context.options.allow_mass_delete:
        ledger.meta.set(_EARLIER, None)
        return []
    if not (
        earlier or context.only_changes or ledger.absent.any() or ledger.documents.any_unclaimed()
    ):
        return []
    withheld, deletes, records = [], ledger.absent.deletes(), {}
    for source, members in _with_predecessors(context).items():
        record = _Record(*earlier.get(str(source), ()))
        to_delete, cause = sum(deletes.get(member, 0) for member in members), None
        excluded = sum(ledger.absent.count_documents(source, at) for at in marked.get(source, ()))
        if to_delete > excluded:
            cause = _suspicion(context, source, members, to_delete, excluded, record)
        if cause:
            _withhold(context, source, "", cause, to_delete)
            for member in members:
                ledger.absent.keep_scope(member, "")
            withheld += members
        record = _next_record(context, source, record, None if cause else to_delete - excluded)
        if any(record):
            records[source] = record
    ledger.meta.set(_EARLIER, records)
    return withheld


def _next_record(context: Context, row: int, record: _Record, deleted: int | None) -> _Record:
    """After a pass that has `deleted` so many documents, or with None has withheld them."""
    source = context.sources_by_id.get(row)
    if deleted is None:
        return record._replace(holding=True)
    if source is None or not (context.options.early or source.gaps):
        return _Record()
    lost = record.lost + (deleted if context.options.early else 0) - source.added
    if not context.only_changes:
        # What a full pass adds may be the whole source, and must excuse nothing.
        lost = max(lost, min(0, record.lost))
    return _Record(lost, record.holding and (context.only_changes or bool(source.gaps)))


def may_withdraw(context: Context, resources: int) -> bool:
    """Whether the text of so many resources may go, which the crawler is now locked out of."""
    total = context.ledger.documents.count()
    if context.options.allow_mass_delete or not _too_many(resources, total):
        return True
    context.counts.deletes_withheld(resources)
    context.counts.problem(
        f"Permission to read is lacking for {resources:,} of {total:,} documents, so their text"
        " was not withdrawn. If that is right, run again with --allow-mass-delete."
    )
    return False


def may_expire(context: Context, documents: int, age: str) -> bool:
    """Whether so many documents may go, under an age limit that is new or shorter."""
    total = context.ledger.documents.count()
    if context.options.allow_mass_delete or not _too_many(documents, total):
        return True
    context.counts.deletes_withheld(documents)
    context.counts.problem(
        f"{documents:,} of {total:,} documents are older than {age}, and were not deleted."
        " If that age is right, run again with --allow-mass-delete."
    )
    return False


def _with_predecessors(context: Context) -> dict[int, list[int]]:
    """What a link led to before counts with what it leads to now, as if the files had moved."""
    rows, former = context.ledger.sources.owners(), context.job.former_owners
    successors = {
        rows[owner]: context.sources[label].id
        for owner, label in former.items()
        if label and owner in rows
    }
    groups = defaultdict(list)
    for row in sorted(rows.values()):
        groups[successors.get(row, row)].append(row)
    return groups


def _suspicion(
    context: Context, row: int, members: list[int], to_delete: int, excluded: int, earlier: _Record
) -> str | None:
    """Why a source's deletes need confirming, if they do."""
    ledger = context.ledger
    source = context.sources_by_id.get(row)
    label = ledger.sources.label(row) or "A former source"
    if source and not ledger.absent.anything_present(source.id, ""):
        return f"{label} lists nothing"
    if earlier.holding and context.only_changes:
        return f"Earlier deletes from {label} are still unconfirmed"
    lost = max(0, earlier.lost)
    if to_delete + lost <= _FREE_DELETES:
        return None
    added = source.added if source else 0
    # With this many, it cannot lose half, so there is no need to count on.
    plenty = 2 * (to_delete + lost) + added + excluded
    documents = sum(ledger.sources.count_documents(member, plenty) for member in members)
    before = documents - added + lost
    after = documents - to_delete + sum(map(ledger.absent.count_with_successors, members))
    if not _too_many(before - excluded - after, before - excluded):
        return None
    change = "would shrink" if source else "is no longer a source of this job, and would go"
    return f"{label} {change} from {before:,} documents to {after:,}"


def _too_many(lost: int, total: int) -> bool:
    return lost > max(total / 2, _FREE_DELETES)


def _check_volumes(context: Context, marked: dict[int, set[str]]) -> None:
    """A mount point that has lost its disk may still hold files, written there meanwhile."""
    ledger = context.ledger
    for row, scope in ledger.sources.volumes():
        source = context.sources_by_id.get(row)
        if source is None:
            continue
        mounted = scope in source.volumes
        if source.partial and not ledger.absent.any():
            continue
        if mounted and ledger.absent.anything_present(row, scope):
            continue
        # A marker in a bare mount point says nothing about the disk.
        bare = scope in marked.get(row, ()) and not mounted
        if not bare and any(ledger.absent.was_skipped(row, each) for each in folders_of(scope)):
            continue
        documents = ledger.absent.count_documents(row, scope)
        if documents and not context.options.allow_mass_delete:
            empty = not ledger.absent.anything_present(row, scope)
            cause = "now lists nothing" if empty else "is none now"
            _withhold(context, row, scope, f"{scope} was a mount point and {cause}", documents)
        elif not (mounted or source.gaps or source.partial):
            ledger.sources.remove_volume(row, scope)


def _withhold(context: Context, source: int, scope: str, cause: str, count: int) -> None:
    context.ledger.absent.keep_scope(source, scope)
    context.counts.deletes_withheld(count)
    context.deletes_owed = True
    if current := context.sources_by_id.get(source):
        current.gaps[scope] = context.job.redact(f"{cause}, and deletes were withheld")
    documents = "1 document was" if count == 1 else f"{count:,} documents were"
    context.counts.problem(
        f"{cause}, so {documents} not deleted."
        " If that is right, run again with --allow-mass-delete."
    )
