"""The jobs that have run, and the state of each."""

import logging
from typing import Any

from msgspec import Struct

from esx.engine.report import Note
from esx.errors import EsxError, UsageError
from esx.escapes import printable
from esx.ledger.workspace import Workspace
from esx.secrets import redact
from esx.state import slug

log = logging.getLogger("esx")


class JobRecord(Struct):
    """What one job's ledger for one target says about the job."""

    workspace: Workspace
    name: str
    connector: str
    sources: list[str]
    target: str
    to: str | None
    index: str
    last_run: dict[str, Any] | None
    unfinished: bool


class JobStatus(Struct):
    """`last_run` is that run's report, as `--json` prints it."""

    name: str
    connector: str
    sources: list[str]
    target: str
    state: str
    documents: int
    last_run: dict[str, Any] | None
    failed: list[Note]
    warnings: list[Note]


def records(name: str | None = None) -> list[JobRecord]:
    """The jobs of this name, or all, the most recently run first."""
    found, others, faults = [], set(), []
    for workspace in Workspace.all():
        try:
            job, last_run, unfinished = workspace.read_meta("job", "last_run", "unfinished")
        except EsxError as fault:
            faults.append(str(fault))
            continue
        if job and (name is None or slug(name) == slug(job["name"])):
            found.append(
                JobRecord(workspace, **job, last_run=last_run, unfinished=bool(unfinished))
            )
        elif job:
            others.add(job["name"])
    if faults and not found:
        raise UsageError(faults[0])
    for message in faults if name is None else ():
        log.warning("%s", message)
    if name is not None and not found:
        known = f"Jobs: {', '.join(sorted(others))}." if others else "Start one with esx crawl."
        raise UsageError(f"No job named {name} has run. {known}")
    return sorted(found, key=lambda record: -(record.last_run or {}).get("started", 0))


def status(record: JobRecord) -> JobStatus:
    failed, warnings = [], []
    with record.workspace.reading() as ledger:
        documents = ledger.queries.count_documents()
        for uri, error, warning in ledger.queries.troubles():
            if error:
                failed.append(Note(shown(uri), error))
            elif warning:
                warnings.append(Note(shown(uri), warning))
    return JobStatus(
        record.name,
        record.connector,
        record.sources,
        record.target,
        _state(record),
        documents,
        record.last_run,
        failed,
        warnings,
    )


def shown(uri: str) -> str:
    return printable(redact(uri))


def _state(record: JobRecord) -> str:
    if record.workspace.is_running():
        return "running"
    if record.unfinished or not record.last_run:
        return "unfinished"
    return "in sync" if record.last_run["ok"] else "incomplete"
