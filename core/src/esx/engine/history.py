"""Read what the ledgers remember, for `esx status` and `esx why`."""

import logging
import os
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from msgspec import Struct

from esx.engine.report import Note
from esx.errors import UsageError
from esx.job import full_path
from esx.ledger import workspace
from esx.ledger.database import FILE_NAME, Ledger, folders_of, prefix_range
from esx.runtime.messages import printable, uri_bytes, uri_text
from esx.secrets import Secrets, redact
from esx.state import home, slug

log = logging.getLogger("esx")


class Record(Struct):
    """One job's state for one target."""

    folder: Path
    name: str
    connector: str
    sources: list[str]
    target: str
    to: str | None
    index: str
    last_run: dict[str, Any] | None
    unfinished: bool


class JobContents(Struct):
    documents: int
    failed: list[Note]
    warnings: list[Note]


class Explanation(Struct):
    """Why something is in the index, or is not. `state` is one word or two, for programs."""

    uri: str
    state: str
    reason: str | None = None
    documents: int = 0
    indexed_at: float | None = None
    warning: str | None = None
    truncated: bool = False


def records(name: str | None = None) -> list[Record]:
    """The jobs of this name, or all, the most recently run first."""
    found, others, faults = [], set(), []
    for path in (home() / "jobs").glob(f"*/{FILE_NAME}"):
        try:
            with closing(Ledger.open(path.parent, create=False)) as ledger:
                job, last_run = ledger.fact("job"), ledger.fact("last_run")
                unfinished = bool(ledger.fact("unfinished"))
        except UsageError as newer:
            faults.append(str(newer))
            continue
        except sqlite3.Error as error:
            if "no such table" not in str(error):  # Else its first run is just making it.
                faults.append(f"Cannot read {path}: {error}.")
            continue
        if job and (name is None or slug(name) == slug(job["name"])):
            found.append(Record(path.parent, **job, last_run=last_run, unfinished=unfinished))
        elif job:
            others.add(job["name"])
    if faults and not found:
        raise UsageError(faults[0])
    for fault in faults if name is None else ():
        log.warning("%s", fault)
    if name is not None and not found:
        known = f"Jobs: {', '.join(sorted(others))}." if others else "Start one with esx crawl."
        raise UsageError(f"No job named {name} has run. {known}")
    return sorted(found, key=lambda record: -(record.last_run or {}).get("started", 0))


def state(record: Record) -> str:
    if workspace.is_running(record.folder):
        return "running"
    if record.unfinished or not record.last_run:
        return "unfinished"
    return "in sync" if record.last_run["ok"] else "incomplete"


def count_documents(record: Record) -> int:
    with closing(Ledger.open(record.folder, create=False)) as ledger:
        return int(ledger.one("SELECT count(digest) FROM documents"))


def holdings(record: Record) -> JobContents:
    failed: list[Note] = []
    warnings: list[Note] = []
    with closing(Ledger.open(record.folder, create=False)) as ledger:
        for uri, error, warning in ledger.execute(
            "SELECT uri, error, warning FROM resources"
            " WHERE error IS NOT NULL OR warning IS NOT NULL"
        ):
            (failed if error else warnings).append(Note(_shown(uri), error or warning))
    return JobContents(count_documents(record), failed, warnings)


def explain(record: Record, typed: str) -> Explanation:
    uris = [uri_bytes(uri) for uri in _spellings(record, typed)]
    with closing(Ledger.open(record.folder, create=False)) as ledger:
        for look in (_as_resource, _as_document, _within_skipped, _as_folder, _as_removed):
            for uri in uris:
                if verdict := look(ledger, uri, record):
                    return _with_gap(ledger, uri, verdict)
        inside = [uri for uri in uris if any(uri.startswith(uri_bytes(s)) for s in record.sources)]
        uri = (inside or uris)[0]
        outside = None if inside else f"it is not within {', '.join(record.sources[:3])}"
        return _with_gap(ledger, uri, Explanation(_shown(uri), "never seen", outside))


def _spellings(record: Record, typed: str) -> Sequence[str]:
    """What the user may mean: the URI itself, a path from here, or one from a source."""
    from esx.plugins import load_connector

    spellings = [Secrets().hide(typed)]
    if locate := getattr(load_connector(record.connector), "locate", None):
        spellings.insert(0, Secrets().hide(locate(typed)))
    if "://" not in typed:
        path = full_path(typed, None)
        folder, name = os.path.split(path)
        spellings += [os.path.join(os.path.realpath(folder), name), os.path.realpath(path), path]
        for source in record.sources[:50]:
            if not os.path.isabs(typed):
                spellings.append(f"{source.rstrip('/')}/{os.path.normpath(typed)}")
            elif "://" in source:
                spellings.append("/".join(source.split("/")[:3]) + typed)
    return list(dict.fromkeys(spellings))


def _as_resource(ledger: Ledger, uri: bytes, record: Record) -> Explanation | None:
    row = ledger.execute(
        "SELECT outcome, reason, error, documents, written, warning, truncated, pending"
        " FROM resources WHERE uri = ? ORDER BY documents DESC",
        (uri,),
    ).fetchone()
    if row is None:
        return None
    outcome, reason, error, documents, written, warning, truncated, pending = row
    verdict = Explanation(
        _shown(uri), outcome, reason, documents, written, warning, bool(truncated)
    )
    if error:
        verdict.state, verdict.reason = "failed", error
    elif pending or outcome is None:
        verdict.state, verdict.reason = "not read", reason or "found, but no run has read it yet"
    elif outcome == "indexed" and (written or 0) < (record.last_run or {}).get("started", 0):
        verdict.state = "unchanged"
    return verdict


def _as_document(ledger: Ledger, uri: bytes, record: Record) -> Explanation | None:
    query = (
        "SELECT r.uri FROM documents d JOIN resources r ON r.id = d.resource"
        " WHERE d.idx = '' AND d.id = ?"
    )
    holder = ledger.one(query, printable(uri_text(uri)))
    return _as_resource(ledger, holder, record) if holder else None


def _within_skipped(ledger: Ledger, uri: bytes, record: Record) -> Explanation | None:
    for folder in folders_of(uri):
        query = (
            "SELECT reason FROM resources WHERE uri = ? AND outcome = 'skipped' AND kind IS NULL"
        )
        # A page may end in a slash too, but it has been fetched; a skipped folder has not.
        if reason := ledger.one(query + " AND checked IS NULL", folder):
            where = "" if folder.rstrip(b"/") == uri.rstrip(b"/") else f"in {_shown(folder)}: "
            return Explanation(_shown(uri), "skipped", where + reason)
    return None


def _as_folder(ledger: Ledger, uri: bytes, record: Record) -> Explanation | None:
    if not uri.strip(b"/"):
        return None
    resources, documents, failed = ledger.execute(
        "SELECT count(*), total(documents), count(error) FROM resources WHERE uri BETWEEN ? AND ?",
        prefix_range(uri.rstrip(b"/") + b"/"),
    ).fetchone()
    reason = f"{resources:,} seen below it, {failed:,} failed"
    return Explanation(_shown(uri), "folder", reason, int(documents)) if resources else None


def _as_removed(ledger: Ledger, uri: bytes, record: Record) -> Explanation | None:
    if ledger.one("SELECT time FROM removed WHERE uri = ?", uri) is None:
        return None
    return Explanation(_shown(uri), "deleted", "the source no longer had it")


def _with_gap(ledger: Ledger, uri: bytes, verdict: Explanation) -> Explanation:
    for scope, reason in ledger.fact("gaps") or ():
        if (uri + b"/").startswith(uri_bytes(scope)):
            place = printable(scope)
            unseen = "" if place in reason else f" {place} was not seen in full:"
            note = f"in the last run,{unseen} {reason}"
            verdict.reason = f"{verdict.reason}; {note}" if verdict.reason else note
            break
    return verdict


def _shown(uri: bytes) -> str:
    return printable(redact(uri_text(uri)))
