"""Delete a job's documents and its state."""

import os
from collections.abc import Iterator
from contextlib import closing, suppress

from esx import defaults
from esx.chunking import chunks
from esx.engine import history, origins
from esx.engine.history import JobRecord
from esx.errors import EsxError, Unavailable, UsageError
from esx.job import Job
from esx.ledger.workspace import Workspace
from esx.model import Operation
from esx.plan import Plan
from esx.plugins import Hooks
from esx.runtime import writing
from esx.targets import Target, make_target
from esx.targets.local_index import LocalIndex, delete_index, index_path

_DELETES_AT_ONCE = 1000


def forget_unreadable(typed: str) -> bool:
    """If this is the id of a job whose ledger cannot be read, delete its state."""
    if typed not in history.read_all()[1]:
        return False
    workspace = Workspace(typed)
    with workspace.locked(typed):
        workspace.delete()
    return True


def the_job(typed: str) -> JobRecord:
    """Only by an exact name, id or path: this is no place for a guess."""
    every, faults = history.read_all()
    if not (found := history.matching(every, typed)):
        raise history.no_such_job(typed, every, faults)
    if len(found) > 1:
        choices = "; ".join(f"{each.id} ({each.sources[0]} to {each.target})" for each in found)
        raise UsageError(f"{typed} may mean several jobs. Name one by its id: {choices}.")
    return found[0]


def count(record: JobRecord) -> int:
    with suppress(EsxError), record.workspace.reading() as ledger:
        return ledger.queries.count_documents()
    return 0


def remove(record: JobRecord, job: Job | None) -> int:
    """Forget a job. Given the `job`, first delete its documents, and return how many.

    Its state goes last, so a removal that fails can be repeated.
    """
    with record.workspace.locked(record.name):
        deleted = 0
        if job:
            try:
                deleted = _delete_documents(record, job)
            except EsxError as error:
                error.args = (job.redact(str(error)),)
                raise
            if record.in_embedded_index:
                _drop_if_unused(record)
        record.workspace.delete()
    return deleted


def _delete_documents(record: JobRecord, job: Job) -> int:
    hooks = Hooks(defaults, defaults, job)
    target = make_target(job, Plan(), plugin_indexes=hooks.overridden("index"))
    with closing(job), closing(target):
        if target.from_scratch:
            return _delete_export(target)
        target.open(read_only=True)
        deleted = 0
        for documents in chunks(list(_documents(record, target)), _DELETES_AT_ONCE):
            operations = [Operation(index, key, guarded=True) for index, key in documents]
            for outcome in writing.write(operations, job, hooks, target):
                if outcome.error:
                    raise Unavailable(f"A document could not be deleted: {outcome.error}")
                deleted += not outcome.missing
        target.finish(complete=True)
        return deleted


def _documents(record: JobRecord, target: Target) -> Iterator[tuple[str, str]]:
    """The index says which they are, if it can. Those of a source that another job has too stay."""
    if target.count(target.index) is None:
        with record.workspace.reading() as ledger:
            yield from ((name or target.index, key) for name, key in ledger.documents.ids())
        return
    shared = {
        owner
        for other in history.read_all()[0]
        if other.target == record.target and other.id != record.id
        for owner in other.current_owners()
    }
    file = origins.file_mark(record.file) if record.named_after_file else None
    for index in (target.index, *target.routed_indices()):
        for key, stamp in target.stamps(index):
            if stamp.owner not in shared or (file and stamp.file == file):
                yield index, key


def _drop_if_unused(record: JobRecord) -> None:
    """An empty embedded index would still be listed, and may hold words of what it had."""
    if any(o.target == record.target and o.id != record.id for o in history.read_all()[0]):
        return
    if index_path(record.index).exists():
        with closing(LocalIndex(record.index, create=False)) as index:
            is_empty = not index.count("")
        if is_empty:
            delete_index(record.index)


def _delete_export(target: Target) -> int:
    """Another job may have replaced the file since."""
    indices = (target.index, *target.routed_indices())
    if lines := sum(1 for index in indices for _ in target.stamps(index)):
        try:
            os.unlink(target.address)
        except OSError as error:
            raise Unavailable(f"Cannot delete {target.address}: {error.strerror}.") from None
    return lines
