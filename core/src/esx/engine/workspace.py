"""A job's folder of state: its lock, its ledger and its scratch files."""

import logging
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from esx.engine.ledger import FILE_NAME, Ledger, remove_ledger
from esx.errors import EsxError, Unavailable
from esx.job import Job, digest
from esx.state import home, slug, state_folder

log = logging.getLogger("esx")


def job_folder(job: Job, address: str) -> Path:
    """One for each job and target. Jobs that merely share a default name stay apart."""
    key = digest(sorted(job.owner_prefixes), address, size=5)
    return home() / "jobs" / f"{slug(job.name) if job.named else 'crawl'}-{key}"


def has_ledger(folder: Path) -> bool:
    return (folder / FILE_NAME).exists()


@contextmanager
def locked(folder: Path, name: str) -> Iterator[None]:
    """Hold a job's lock. The system releases it when the process ends, however that happens."""
    state_folder("jobs", folder.name)
    # Waits only long enough to outlast `esx status` looking at the lock.
    with closing(sqlite3.connect(folder / "lock", timeout=0.1, isolation_level=None)) as lock:
        try:
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError:
            raise Unavailable(f"Job {name} is already running. Wait for it, or stop it.") from None
        yield


def is_running(folder: Path) -> bool:
    if not (folder / "lock").exists():
        return False
    with closing(sqlite3.connect(folder / "lock", timeout=0)) as lock:
        try:
            lock.execute("PRAGMA user_version")
        except sqlite3.OperationalError:
            return True
    return False


def scratch_folder(folder: Path) -> str | None:
    """Where a locked job's workers keep temporary files, emptied of what a killed run left."""
    shutil.rmtree(folder / "scratch", ignore_errors=True)
    return str(state_folder("jobs", folder.name, "scratch"))


@contextmanager
def open_ledger(folder: Path, *, dry_run: bool, from_scratch: bool) -> Iterator[Ledger]:
    """A dry run gets a copy to work on."""
    try:
        if dry_run:
            with (
                tempfile.TemporaryDirectory(prefix="esx-") as temporary,
                closing(_copy(None if from_scratch else folder, Path(temporary))) as ledger,
            ):
                yield ledger
        else:
            with closing(_open(folder, from_scratch)) as ledger:
                yield ledger
    except sqlite3.Error as error:
        if error.sqlite_errorname.startswith("SQLITE_CORRUPT"):
            advice = "Delete it; the next run rebuilds it from the index"
        else:
            advice = "Check that disk's space and permissions"
        raise EsxError(f"Cannot use {folder / FILE_NAME}: {error}. {advice}.") from error


def _open(folder: Path, from_scratch: bool) -> Ledger:
    try:
        ledger = Ledger.open(folder)
        used = ledger.fact("job") is not None
        if not (from_scratch and used):
            return ledger
        ledger.close()
    except sqlite3.OperationalError:
        raise
    except sqlite3.DatabaseError:
        log.warning("%s is damaged; rebuilding it from the index.", folder / FILE_NAME)
    remove_ledger(folder)
    return Ledger.open(folder)


def _copy(folder: Path | None, temporary: Path) -> Ledger:
    if folder is None or not has_ledger(folder):
        return Ledger.open(temporary)
    with closing(Ledger.open(folder, create=False)) as original:
        return original.copy_to(temporary)
