"""An export reads everything anew, yet has every guard that an index has.

Its ledger is checked against the earlier file, as against an index. Then each document is marked
uncertain. Those that are still so after the sweep were neither written again nor deleted, so their
earlier lines are carried over.
"""

import os
from typing import cast

from esx.engine.context import Context
from esx.engine.report import Report
from esx.ledger import Ledger
from esx.targets.contract import Export, Target


def begin(ledger: Ledger) -> None:
    ledger.documents.mark_all_uncertain()
    ledger.resources.mark_all_stale(keep_parse_failures=True)
    # Until the file is replaced, the ledger is ahead of it.
    for name in ledger.indices.identities():
        ledger.indices.set_identity(name, None)


def finish(context: Context, report: Report, target: Target) -> bool:
    """Replace the earlier file if that is safe, and return whether it was."""
    documents = context.ledger.documents
    if not _may_replace(context, report, target.address):
        target.finish(complete=False)
        return False
    kept = [(name or target.index, key) for name, key in documents.ids(only_uncertain=True)]
    cast(Export, target).carry_over(kept)
    target.finish(complete=True)
    documents.mark_all_present()
    return True


def _may_replace(context: Context, report: Report, path: str) -> bool:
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
