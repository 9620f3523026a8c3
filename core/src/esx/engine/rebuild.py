"""Bring the ledger into line with the index, when the two may have drifted apart."""

import functools
import logging
from collections.abc import Iterable, Iterator

from esx.engine import expiry
from esx.engine.context import Context
from esx.engine.fingerprints import KindFingerprints
from esx.engine.origins import ForeignDocuments
from esx.escapes import unstamp_uri
from esx.ledger import Ledger
from esx.ledger.comparison import FoundDocument
from esx.model import Stamp
from esx.readers import from_stored
from esx.targets.contract import Target

log = logging.getLogger("esx")


def check_indices(context: Context, target: Target, settings: str) -> None:
    """Compare with every index that is not as the last finished pass left it.

    Equal counts prove too little: the same documents may be kept through another ledger too, as
    when a folder is also crawled together with others, or from another machine.
    """
    ledger = context.ledger
    known = ledger.indices.identities()
    if "" not in known:
        known = dict.fromkeys(["", *target.routed_indices()]) | known
    revisions = ledger.meta.get("revisions") or {}
    for name, identity in known.items():
        index = name or target.index
        present = target.identity(index)
        agree = present is not None and _counts_agree(ledger, target, name)
        revision = present and target.revision(index)
        if present != identity or not agree or revision != revisions.get(name):
            # A restart or an export writes everything, whatever was deleted.
            if context.plan.append_only and not (context.options.restart or context.exports):
                expiry.note_deletions(context, target, name, known=identity)
            if identity is not None and present != identity:
                ledger.cursors.forget()
            stamps = () if present is None else target.stamps(index)
            _compare(context, target.address, name, stamps, settings)
        ledger.indices.set_identity(name, present)
        revisions[name] = revision
    ledger.meta.set("revisions", revisions)


def note_indices(context: Context, target: Target, *, changed: bool) -> None:
    """After a pass: record how it left each index, unless that was replaced meanwhile."""
    ledger = context.ledger
    revisions = ledger.meta.get("revisions")
    for name, known in ledger.indices.identities().items():
        index = name or target.index
        present = target.identity(index)
        if known is None:
            ledger.indices.set_identity(name, present)
        elif present != known and not (present and _counts_agree(ledger, target, name)):
            context.counts.problem(f"Index {index} was replaced during the run. Run again.")
        if changed:
            revisions[name] = present and target.revision(index)
    ledger.meta.set("revisions", revisions)


def _counts_agree(ledger: Ledger, target: Target, name: str) -> bool:
    found = target.count(name or target.index)
    if found is None or found == ledger.documents.count_in(name):
        return True
    certain, possible = ledger.documents.bounds(name)
    return certain <= found <= possible


def _found(
    context: Context, stamps: Iterable[tuple[str, Stamp]], settings: str
) -> Iterator[FoundDocument]:
    """Read stamps, and put the sources and mount points that they name on record."""
    ledger, seeds = context.ledger, context.sources if context.plan.site else ()
    source_id = functools.cache(ledger.sources.register)
    for key, stamp in stamps:
        source = source_id(stamp.owner)
        if stamp.volume:
            ledger.sources.add_volume(source, unstamp_uri(stamp.volume))
        version = stamp.version if stamp.settings == settings else None
        uri = unstamp_uri(stamp.resource)
        digest, note = stamp.digest, stamp.note
        if uri in seeds and note is None and version is None:
            # 0.1.0 wrote no notes, and kept a site's scope in its seed's version.
            digest, note = "", stamp.version or ""
        facts = stamp.linked, stamp.truncated, stamp.warning, note
        readers = ledger.readers.number(from_stored(stamp.readers, stamp.reader_rules).rules)
        yield FoundDocument(key, source, uri, version, digest, *facts, readers, stamp.readers_from)


def _compare(
    context: Context, address: str, name: str, stamps: Iterable[tuple[str, Stamp]], settings: str
) -> None:
    ledger, foreign = context.ledger, ForeignDocuments(context)
    unlinked: list[Stamp] = []

    def examined() -> Iterator[tuple[str, Stamp]]:
        for key, stamp in stamps:
            foreign.see(name, key, stamp)
            if stamp.unlinked and ledger.documents.holder(name, key) is None:
                unlinked.append(stamp)
            yield key, stamp

    ledger.comparison.load(_found(context, examined(), settings))
    if not context.exports:
        foreign.check(address)
    if ledger.comparison.differs(name):
        ledger.cursors.forget()
    # An export that was moved away or replaced is no news.
    level = logging.DEBUG if context.exports else logging.INFO
    if lost := ledger.comparison.drop_missing(name):
        log.log(level, "%s lacks %d documents; those still in the source are sent.", address, lost)
    if adopted := ledger.comparison.adopt(name):
        KindFingerprints(ledger, context.job).record("")
        log.log(level, "Rebuilt the record of %d documents from %s.", adopted, address)
    if unlinked:
        rows = ledger.meta.get("unlinked") or []
        for stamp in unlinked:
            source = ledger.sources.register(stamp.owner)
            rows.extend(ledger.resources.rows(source, [unstamp_uri(stamp.resource)]).values())
        ledger.meta.set("unlinked", rows)
