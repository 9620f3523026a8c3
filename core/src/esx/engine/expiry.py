"""Respect deletions made in the index of a job that never deletes, such as a feed's.

Only a user or a lifecycle policy can prune such an index, so what they delete is not sent again.
An index that was lost as a whole is another matter, and is filled again.
"""

from esx.engine.context import Context
from esx.targets.contract import RollsOver, Target


def note_deletions(context: Context, target: Target, name: str, *, known: str | None) -> None:
    """Call this before a comparison with an index whose identity was `known`."""
    index, expired = name or target.index, context.ledger.expired
    present = target.identity(index)
    if known and (
        present == known or (isinstance(target, RollsOver) and target.continues(index, known))
    ):
        # What another job has taken over was not deleted.
        stamps = target.stamps(index) if name else context.family_stamps()
        if deleted := expired.add_missing(name, (key for key, _ in stamps)):
            context.counts.notice(
                f"{index} has lost {deleted:,} of this job's documents to deletions made there."
                " They will not be sent again, unless you run with --restart."
            )
    # A copy is another index too, but that one still holds the job's documents.
    elif present is None or not target.count(index):
        expired.forget(name)
