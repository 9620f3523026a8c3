"""The state of a job, from its ledger and this machine. No server is asked."""

import os
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from esx.engine import history, overlap
from esx.engine.causes import Cause, Causes
from esx.engine.history import JobRecord, shown, typed_sources
from esx.engine.reader_view import ReaderView, without_others
from esx.engine.report import Note
from esx.errors import EsxError
from esx.paths import leads_to
from esx.readers import Reader
from esx.targets.local_index import index_path
from esx.targets.ndjson import NdjsonTarget

CUT = "its text was cut at the character limit"


class JobStatus(Struct):
    """`ok` is false if the job needs attention, and `state` and `attention` then say why.

    `last_run` is that run's report, as `--json` prints it. `failed`, `warnings` and `truncated`
    list every resource that is so now, whichever run found it. `causes` groups the warnings.
    """

    name: str
    connector: str
    sources: list[str]
    target: str
    state: str
    documents: int = 0
    last_run: dict[str, Any] | None = None
    failed: list[Note] = []
    warnings: list[Note] = []
    truncated: list[Note] = []
    causes: list[Cause] = []
    attention: list[str] = []
    ok: bool = False
    id: str = ""
    #: For each source with a login, the user's name.
    accounts: dict[str, str] = {}
    #: What watching has done since the last run began: its last `time`, the documents `indexed`
    #: and `deleted`, and its `problems`.
    changes: dict[str, Any] | None = None
    #: Whether `esx run`, `esx serve` or a `Service` is keeping it in sync.
    service: bool = False


def status(job: str | None = None, *, reader: Reader | None = None) -> list[JobStatus]:
    """The state of each job of this name, or of every job, the most recently run first.

    For a `reader`, it is only about what they may read, and a job with none of that is left out.
    """
    every, faults = history.read_all()
    if reader:
        records = every if job is None else history.named(every, job)
        return list(filter(None, (_for_reader(record, reader) for record in records)))
    chosen = every if job is None else [] if job in faults else history.select(job, every, faults)
    unreadable = [
        JobStatus(name, "", [], "", "damaged", attention=[fault], id=name)
        for name, fault in faults.items()
        if job in (None, name)
    ]
    return [_of(record, every) for record in chosen] + unreadable


def _of(record: JobRecord, every: Sequence[JobRecord]) -> JobStatus:
    found = JobStatus(
        record.name,
        record.connector,
        record.sources,
        record.target,
        "damaged",
        last_run=record.last_run,
        id=record.id,
        accounts=record.accounts,
        service=record.workspace.has_service(),
    )
    try:
        if record.workspace.is_damaged():
            raise EsxError("Its ledger is damaged. The next run rebuilds it.")
        _read_ledger(record, found)
    except EsxError as error:
        found.attention = [str(error)]
        return found
    concerns = _concerns(record, every, found.documents)
    found.attention = [message for _, message in concerns]
    succeeded = bool(record.last_run and record.last_run.get("ok"))
    undecided = not record.last_run or record.last_run["interrupted"]
    if found.changes and (found.failed or found.changes["problems"]):
        succeeded = undecided = False
    elif found.changes and record.last_run and not undecided:
        # Whatever failed in that run has been mended or deleted since.
        succeeded = not record.last_run["problems"]
    if record.workspace.is_busy():
        found.state = "running"
        found.ok = not concerns and (succeeded or undecided)
    elif concerns:
        found.state = concerns[0][0]
    elif (record.unfinished and not found.service) or not record.last_run:
        found.state = "unfinished"
    else:
        found.state, found.ok = "in sync" if succeeded else "incomplete", succeeded
    return found


def _for_reader(record: JobRecord, reader: Reader) -> JobStatus | None:
    """Sources, messages and a run's counts could all tell of other people's files."""
    found = JobStatus(record.name, record.connector, [], "", "unfinished", id=record.id)
    try:
        _read_ledger(record, found, reader)
    except EsxError:
        return None
    if not (found.documents or found.failed or found.warnings):
        return None
    found.failed = [Note(note.uri, without_others(note.reason)) for note in found.failed]
    if last := record.last_run:
        found.last_run = {key: last.get(key) for key in ("started", "seconds", "interrupted")}
    changes, found.changes = found.changes, None
    is_whole = not (found.failed or any(each.get("problems") for each in (last, changes) if each))
    if record.workspace.is_busy():
        found.state, found.ok = "running", is_whole
    elif last and not record.unfinished:
        found.state, found.ok = "in sync" if is_whole else "incomplete", is_whole
    return found


def _read_ledger(record: JobRecord, found: JobStatus, reader: Reader | None = None) -> None:
    causes = Causes()
    with record.workspace.reading() as ledger:
        found.changes = ledger.meta.get("changes")
        if reader:
            ReaderView(ledger, reader)
        found.documents = ledger.queries.count_documents()
        for trouble in ledger.queries.troubles():
            uri = shown(trouble.uri)
            if trouble.error:
                found.failed.append(Note(uri, trouble.error))
            elif trouble.warning:
                found.warnings.append(Note(uri, trouble.warning))
                causes.add(uri, trouble.warning)
            if trouble.truncated:
                found.truncated.append(Note(uri, CUT))
    found.causes = causes.most_common()


def _concerns(
    record: JobRecord, every: Sequence[JobRecord], documents: int
) -> list[tuple[str, str]]:
    """What has gone wrong outside the runs: a state for each, and a message."""
    concerns = []
    if source := overlap.missing_source(record):
        advice = f"If that is for good, run: {overlap.remove_command(record, every)}"
        concerns.append(("source missing", f"{shown(source)} no longer exists. {advice}"))
    for link, source in zip(typed_sources(record), record.sources, strict=True):
        if os.path.isabs(link) and not leads_to(link, source):
            concerns.append(("outdated", f"{shown(link)} now leads elsewhere. Run the job again."))
    if record.workspace.service_died():
        concerns.append(("died", "Its esx run ended without being asked to. Start it again."))
    stored = index_path(record.index) if record.in_embedded_index else record.target
    if documents and os.path.isabs(stored) and not os.path.exists(stored) and not record.unfinished:
        concerns.append(("index missing", f"{record.target} no longer exists. Run the job again."))
    elif os.path.isabs(record.target) and _export_differs(record):
        concerns.append(("outdated", f"{record.target} was changed since. Run the job again."))
    return concerns + [("doubled", message) for message in overlap.doubles(record, every)]


def _export_differs(record: JobRecord) -> bool:
    with record.workspace.reading() as ledger:
        written = ledger.indices.identities().get("")
    return written is not None and NdjsonTarget(record.target, record.index).has_changed(written)
