"""Bring the ledger into line with the index, when the two may have drifted apart."""

import functools
import logging

from esx.engine.fingerprints import Fingerprints
from esx.engine.report import Report
from esx.job import Job
from esx.ledger.database import STALE, Ledger
from esx.runtime.messages import unstamp_uri, uri_bytes
from esx.targets.contract import Target

log = logging.getLogger("esx")


def recover_pending(ledger: Ledger) -> None:
    """After a pass that did not finish: what it was sending may or may not have arrived."""
    ledger.execute(
        "UPDATE documents SET digest = NULL"
        " WHERE resource IN (SELECT id FROM resources WHERE pending)"
    )
    ledger.execute("UPDATE resources SET pending = 0 WHERE pending")


def check_indices(ledger: Ledger, target: Target, job: Job, settings: str) -> None:
    """Compare with every index that is not as the last finished pass left it.

    Equal counts prove too little: the same documents may be kept through another ledger too, as
    when a folder is also crawled together with others, or from another machine.
    """
    known = dict(ledger.execute("SELECT name, identity FROM indices"))
    if "" not in known:
        known = dict.fromkeys(["", *target.routed_indices()]) | known
    revisions = ledger.fact("revisions") or {}
    for name, identity in known.items():
        present = target.identity(name or target.index)
        agree = present is not None and _counts_agree(ledger, target, name)
        revision = present and target.revision(name or target.index)
        if present != identity or not agree or revision != revisions.get(name):
            _compare(ledger, target, job, settings, name, exists=present is not None)
        ledger.execute("INSERT OR REPLACE INTO indices VALUES (?, ?)", (name, present))
        revisions[name] = revision
    ledger.note("revisions", revisions)


def note_indices(ledger: Ledger, target: Target, report: Report) -> None:
    """After a pass: record how it left each index, unless that was replaced meanwhile."""
    revisions = ledger.fact("revisions")
    for name, known in ledger.execute("SELECT name, identity FROM indices").fetchall():
        index = name or target.index
        present = target.identity(index)
        if known is None:
            ledger.execute("UPDATE indices SET identity = ? WHERE name = ?", (present, name))
        elif present != known and not (present and _counts_agree(ledger, target, name)):
            report.remark(f"Index {index} was replaced during the run. Run again.", problem=True)
        if report.indexed or report.deleted:
            revisions[name] = present and target.revision(index)
    ledger.note("revisions", revisions)


def _counts_agree(ledger: Ledger, target: Target, name: str) -> bool:
    found = target.count(name or target.index)
    certain, possible = ledger.execute(
        "SELECT count(digest), count(*) FROM documents WHERE idx = ?", (name,)
    ).fetchone()
    return found is None or bool(certain <= found <= possible)


def _compare(
    ledger: Ledger, target: Target, job: Job, settings: str, name: str, *, exists: bool
) -> None:
    execute = ledger.execute
    execute(
        "CREATE TEMP TABLE found"
        " (id TEXT PRIMARY KEY, source, uri, version, digest, linked, truncated) WITHOUT ROWID"
    )
    source_id = functools.cache(ledger.source_id)
    for key, stamp in target.stamps(name or target.index) if exists else ():
        version = stamp.version if stamp.settings == settings else None
        uri = uri_bytes(unstamp_uri(stamp.resource))
        if stamp.volume:
            volume = (source_id(stamp.owner), uri_bytes(unstamp_uri(stamp.volume)))
            execute("INSERT OR IGNORE INTO volumes VALUES (?, ?)", volume)
        execute(
            "INSERT OR REPLACE INTO found VALUES (?, ?, ?, ?, ?, ?, ?)",
            (
                key,
                source_id(stamp.owner),
                uri,
                version,
                stamp.digest,
                stamp.linked,
                stamp.truncated,
            ),
        )
    differs = "idx = ? AND digest IS NOT (SELECT digest FROM found WHERE found.id = documents.id)"
    execute(
        f"UPDATE resources SET {STALE}"
        f" WHERE id IN (SELECT resource FROM documents WHERE claimed AND {differs})",
        (name,),
    )
    missing = "FROM documents WHERE idx = ? AND id NOT IN (SELECT id FROM found)"
    # What a killed run was still sending has no digest, and is no loss.
    lost = ledger.one(f"SELECT count(digest) {missing}", name)
    execute(
        "UPDATE resources SET documents = max(documents - gone, 0)"
        f" FROM (SELECT resource, count(*) AS gone {missing} AND claimed GROUP BY resource)"
        " WHERE id = resource",
        (name,),
    )
    execute(f"DELETE {missing}", (name,))
    execute(f"UPDATE documents SET digest = NULL WHERE {differs}", (name,))
    execute("DELETE FROM found WHERE id IN (SELECT id FROM documents WHERE idx = ?)", (name,))
    # A version is trusted only for a resource that is new here and gave exactly this document.
    execute(
        "INSERT INTO resources (source, uri, version, outcome, documents, kind, linked, truncated)"
        " SELECT source, uri, iif(count(*) = 1, version, NULL), 'indexed', count(*), ?,"
        " max(linked), max(truncated) FROM found WHERE true GROUP BY uri, source"
        f" ON CONFLICT (uri, source) DO UPDATE SET {STALE}, reason = NULL",
        (Fingerprints(ledger, job).use(""),),
    )
    adopted = execute(
        "INSERT INTO documents (idx, id, resource, digest)"
        " SELECT ?, f.id, r.id, f.digest FROM found f JOIN resources r USING (uri, source)",
        (name,),
    ).rowcount
    execute("DROP TABLE found")
    if lost:
        log.info(
            "%s lacks %d documents of this job; they will be sent again.", target.address, lost
        )
    if adopted:
        log.info("Rebuilt the record of %d documents from %s.", adopted, target.address)
