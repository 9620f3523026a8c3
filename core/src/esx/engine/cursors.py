"""Keep each source's cursor, for as long as the index holds all that came before it."""

from typing import Any

import msgspec

from esx.engine.context import Context
from esx.job import Job, digest


def usable(context: Context) -> dict[str, Any]:
    """By label, the cursor to give each source that need not list everything.

    Call it last, since whatever has resources read again makes the ledger forget its cursors.
    """
    cursors = context.ledger.cursors
    if context.exports or not context.takes_cursors:
        cursors.forget()
        return {}
    cursors.forget_unless(_fingerprint(context.job))
    saved = cursors.all()
    return {source.label: saved.get(source.id) for source in context.sources.values()}


def advance(context: Context) -> None:
    """After a finished sweep, in which every write was acknowledged or put on record for a retry.

    Where a delete is still owed or part of the listing is missing, the former cursor stays, so
    that the source names those changes again.
    """
    if context.exports:
        return
    for source in context.sources.values():
        if source.cursor and not (source.gaps or source.needs_full_listing or context.deletes_owed):
            context.ledger.cursors.save(source.id, source.cursor.value)


def _fingerprint(job: Job) -> str:
    """Any setting may change what is listed, even one that alters no document."""
    sections = msgspec.to_builtins([job.settings, job.sections, job.extract], enc_hook=str)
    return digest(job.secrets.redact(str(sections)), sorted(job.sources))
