"""Say why something is in the index, or is not."""

import os
import posixpath
from collections.abc import Sequence
from contextlib import suppress

from msgspec import Struct

from esx.engine.context import folders_of
from esx.engine.history import JobRecord, named, read_all, records, shown
from esx.engine.reader_view import ReaderView, without_others
from esx.errors import EsxError
from esx.escapes import printable
from esx.job import full_path
from esx.ledger import Ledger
from esx.paths import as_listed, is_local, real_uri, to_uri
from esx.readers import Reader
from esx.secrets import Secrets
from esx.typed_paths import as_meant


class Explanation(Struct):
    """`state` is one word or two, for programs."""

    uri: str
    state: str
    reason: str | None = None
    documents: int = 0
    indexed_at: float | None = None
    warning: str | None = None
    truncated: bool = False
    target: str = ""


def why(
    job: str, place: str | os.PathLike[str], *, reader: Reader | None = None
) -> list[Explanation]:
    """One answer for each job of this name that knows the place, or else one that none does.

    For a `reader`, what they may not read gets the same answer as what does not exist.
    """
    if reader:
        typed, jobs = os.fspath(place), named(read_all()[0], job)
        found = list(filter(None, (_explain_to(reader, record, typed) for record in jobs)))
        return found or [Explanation(shown(typed), "never seen")]
    answers = [_explain(record, os.fspath(place)) for record in records(job)]
    return [answer for answer in answers if answer.state != "never seen"] or answers[:1]


def _explain(record: JobRecord, typed: str) -> Explanation:
    with record.workspace.reading() as ledger:
        uri, answer = _look_up(ledger, _spellings(record, typed), record)
        gaps = ledger.meta.get("gaps") or ()
    answer.target = record.target
    for scope, reason in gaps:
        if f"{uri}/".startswith(scope):
            place = printable(scope)
            unseen = "" if place in reason else f" {place} was not seen in full:"
            note = f"in the last run,{unseen} {reason}"
            answer.reason = f"{answer.reason}; {note}" if answer.reason else note
            break
    return answer


def _explain_to(reader: Reader, record: JobRecord, typed: str) -> Explanation | None:
    uris = _spellings(record, typed, follow_links=False)
    with suppress(EsxError), record.workspace.reading() as ledger:
        view = ReaderView(ledger, reader)
        looks = (_as_resource, _as_document, _as_folder)
        answers = (look(ledger, uri, record) for look in looks for uri in uris)
        if not (answer := next(filter(None, answers), None)):
            left_out = list(filter(view.may_read_left_out, uris))
            ledger.queries.unlimit()
            answers = (
                look(ledger, uri, record)
                for look in (_as_resource, _within_skipped)
                for uri in left_out
            )
            answer = next((each for each in answers if each and each.state == "skipped"), None)
        if answer and answer.reason:
            answer.reason = without_others(answer.reason)
        return answer
    return None


def _look_up(ledger: Ledger, uris: Sequence[str], record: JobRecord) -> tuple[str, Explanation]:
    for look in (_as_resource, _as_document, _within_skipped, _as_folder, _as_removed):
        for uri in uris:
            if answer := look(ledger, uri, record):
                return uri, answer
    roots = tuple(f"{each.rstrip('/')}/" if is_local(each) else each for each in record.sources)
    inside = [uri for uri in uris if f"{uri}/".startswith(roots)]
    uri = (inside or uris)[0]
    outside = None if inside else f"it is not within {', '.join(map(shown, record.sources[:3]))}"
    return uri, Explanation(shown(uri), "never seen", outside)


def _spellings(record: JobRecord, typed: str, *, follow_links: bool = True) -> Sequence[str]:
    """What the user may mean: the URI itself, a path from here, or one from a source."""
    from esx.plugins import load_connector

    typed, sources = as_meant(typed), record.sources[:50]
    spellings = [Secrets().hide(typed)]
    # A script may have been moved since, and the ledger can still answer.
    moved = record.script and not os.path.exists(record.script)
    connector = None if moved else load_connector(record.script or record.connector)
    if locate := getattr(connector, "locate", None):
        spellings.insert(0, Secrets().hide(locate(typed)))
    if "://" not in typed:
        path = to_uri(full_path(typed, None))
        folder, name = os.path.split(path)
        if follow_links:
            spellings += [f"{real_uri(folder).rstrip('/')}/{name}", real_uri(path)]
        spellings.append(path)
        below = posixpath.normpath(typed.replace(os.sep, "/"))
        for source in sources:
            if not (os.path.isabs(typed) or typed.startswith("/")):
                spellings.append(f"{source.rstrip('/')}/{below}")
            elif "://" in source:
                spellings.append("/".join(source.split("/")[:3]) + typed)
    if follow_links:
        spellings += [
            each for uri in filter(is_local, spellings) for each in as_listed(uri, sources)
        ]
    return list(dict.fromkeys(spellings))


def _as_resource(ledger: Ledger, uri: str, record: JobRecord) -> Explanation | None:
    found = ledger.queries.resource(uri)
    if found is None:
        return None
    state, reason = found.outcome, found.reason
    if found.error:
        state, reason = "failed", found.error
    elif found.pending or state is None:
        state, reason = "not read", reason or "found, but no run has read it yet"
    elif state == "indexed" and (found.written or 0) < (record.last_run or {}).get("started", 0):
        state = "unchanged"
    return Explanation(
        shown(uri),
        state,
        reason,
        found.documents,
        found.written,
        found.warning,
        bool(found.truncated),
    )


def _as_document(ledger: Ledger, key: str, record: JobRecord) -> Explanation | None:
    uri = ledger.queries.uri_of_document(printable(key))
    return _as_resource(ledger, uri, record) if uri else None


def _within_skipped(ledger: Ledger, uri: str, record: JobRecord) -> Explanation | None:
    for folder in folders_of(uri):
        if reason := ledger.queries.reason_for_skipping(folder):
            where = "" if folder.rstrip("/") == uri.rstrip("/") else f"in {shown(folder)}: "
            return Explanation(shown(uri), "skipped", where + reason)
    return None


def _as_folder(ledger: Ledger, uri: str, record: JobRecord) -> Explanation | None:
    if not uri.strip("/"):
        return None
    totals = ledger.queries.folder_totals(uri.rstrip("/") + "/")
    reason = f"{totals.resources:,} seen below it, {totals.failed:,} failed"
    return Explanation(shown(uri), "folder", reason, totals.documents) if totals.resources else None


def _as_removed(ledger: Ledger, uri: str, record: JobRecord) -> Explanation | None:
    if not ledger.queries.was_removed(uri):
        return None
    return Explanation(shown(uri), "deleted", "the source no longer had it")
