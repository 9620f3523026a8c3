"""Withhold deletes that look like an accident: an unmounted disk, an emptied site."""

from collections import defaultdict

from esx.engine.context import Context, folders_of

# A source may lose half of its documents, or this many, without a question.
_FREE_DELETES = 20


def apply(context: Context, marked: dict[int, set[str]]) -> list[int]:
    """Take withheld resources off the absent list. Return the sources that must lose nothing.

    `marked` has, by source, the folders whose documents go without a question.
    """
    ledger = context.ledger
    _check_volumes(context, marked)
    if not ledger.absent.any() and not ledger.documents.any_unclaimed():
        return []
    if context.options.allow_mass_delete:
        return []
    withheld, deletes = [], ledger.absent.deletes()
    for source, members in _with_predecessors(context).items():
        if not (to_delete := sum(deletes.get(member, 0) for member in members)):
            continue
        excluded = sum(ledger.absent.count_documents(source, at) for at in marked.get(source, ()))
        if cause := _suspicion(context, source, members, to_delete, excluded):
            _withhold(context, source, "", cause, to_delete)
            for member in members:
                ledger.absent.keep_scope(member, "")
            withheld += members
    return withheld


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
    context: Context, row: int, members: list[int], to_delete: int, excluded: int
) -> str | None:
    """Why a source's deletes need confirming, if they do."""
    if to_delete <= excluded:
        return None
    ledger = context.ledger
    source = context.sources_by_id.get(row)
    label = ledger.sources.label(row) or "A former source"
    if source and not ledger.absent.anything_present(source.id, ""):
        return f"{label} lists nothing"
    if to_delete <= _FREE_DELETES:
        return None
    added = source.added if source else 0
    # With this many, it cannot lose half, so there is no need to count on.
    plenty = 2 * to_delete + added + excluded
    documents = sum(ledger.sources.count_documents(member, plenty) for member in members)
    before = documents - added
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
