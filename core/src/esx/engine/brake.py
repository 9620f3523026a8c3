"""Withhold deletes that look like an accident: an unmounted disk, an emptied site."""

import os

from esx.engine.context import Context, folders_of
from esx.engine.report import Report
from esx.ledger.absent import SourceTotals

# A source may lose half of its documents, or this many, without a question.
_FREE_DELETES = 20


def apply(context: Context) -> list[int]:
    """Take withheld resources off the absent list. Return the sources that must lose nothing."""
    ledger = context.ledger
    _check_volumes(context)
    if not ledger.absent.any() and not ledger.documents.any_unclaimed():
        return []
    if context.options.allow_mass_delete:
        return []
    withheld = []
    for totals in ledger.absent.totals():
        if totals.to_delete and (cause := _suspicion(context, totals)):
            _withhold(context, totals.source, "", cause, totals.to_delete)
            withheld.append(totals.source)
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


def may_replace_export(context: Context, report: Report, path: str) -> bool:
    """An export of an unreachable or emptied source must not replace a good one."""
    if not os.path.isfile(path) or not os.path.getsize(path):
        return True
    if context.options.allow_mass_delete or (report.indexed and not report.problems):
        return True
    cause = "the source was not seen in full" if report.problems else "nothing was exported"
    context.counts.problem(
        f"{path} was left as it was, since {cause}."
        " To replace it all the same, run again with --allow-mass-delete."
    )
    return False


def _suspicion(context: Context, totals: SourceTotals) -> str | None:
    """Why a source's deletes need confirming, if they do."""
    ledger = context.ledger
    source = context.sources_by_id.get(totals.source)
    label = ledger.sources.label(totals.source) or "A former source"
    if source and not ledger.absent.anything_present(source.id, ""):
        return f"{label} lists nothing"
    before = totals.documents - (source.added if source else 0)
    after = totals.documents - totals.to_delete + ledger.absent.count_with_successors(totals.source)
    if not _too_many(before - after, before):
        return None
    change = "would shrink" if source else "is no longer a source of this job, and would go"
    return f"{label} {change} from {before:,} documents to {after:,}"


def _too_many(lost: int, total: int) -> bool:
    return lost > max(total / 2, _FREE_DELETES)


def _check_volumes(context: Context) -> None:
    """A mount point that has lost its disk may still hold files, written there meanwhile."""
    ledger = context.ledger
    for row, scope in ledger.sources.volumes():
        source = context.sources_by_id.get(row)
        if source is None:
            continue
        mounted = scope in source.volumes
        if mounted and ledger.absent.anything_present(row, scope):
            continue
        if any(ledger.absent.was_skipped(row, folder) for folder in folders_of(scope)):
            continue
        documents = ledger.absent.count_documents(row, scope)
        if documents and not context.options.allow_mass_delete:
            empty = not ledger.absent.anything_present(row, scope)
            cause = "now lists nothing" if empty else "is none now"
            _withhold(context, row, scope, f"{scope} was a mount point and {cause}", documents)
        elif not mounted and not source.gaps:
            ledger.sources.remove_volume(row, scope)


def _withhold(context: Context, source: int, scope: str, cause: str, count: int) -> None:
    context.ledger.absent.keep_scope(source, scope)
    context.counts.deletes_withheld(count)
    if current := context.sources_by_id.get(source):
        current.gaps[scope] = context.job.redact(f"{cause}, and deletes were withheld")
    documents = "1 document was" if count == 1 else f"{count:,} documents were"
    context.counts.problem(
        f"{cause}, so {documents} not deleted."
        " If that is right, run again with --allow-mass-delete."
    )
