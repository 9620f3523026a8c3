"""A job's folder of state: its lock, its ledger and its scratch files."""

import logging
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from esx.errors import Unavailable
from esx.job import Job, digest
from esx.ledger.database import FILE_NAME, Ledger, remove_ledger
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
    with ExitStack() as stack:
        try:
            # Waits only long enough to outlast `esx status` looking at the lock.
            lock = sqlite3.connect(folder / "lock", timeout=0.1, isolation_level=None)
            stack.callback(lock.close)
            # Without a journal, the lock needs no room on the disk.
            lock.execute("PRAGMA journal_mode = OFF")
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.Error as error:
            if _code(error) != "SQLITE_BUSY":
                raise _unusable(folder / "lock", error) from error
            raise Unavailable(f"Job {name} is already running. Wait for it, or stop it.") from None
        yield


def is_running(folder: Path) -> bool:
    if not (folder / "lock").exists():
        return False
    try:
        with closing(sqlite3.connect(folder / "lock", timeout=0)) as lock:
            lock.execute("PRAGMA user_version")
    except sqlite3.Error as error:
        return _code(error) == "SQLITE_BUSY"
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
        raise _unusable(folder / FILE_NAME, error) from error


def _code(error: sqlite3.Error) -> str:
    return getattr(error, "sqlite_errorname", "")


def _unusable(path: Path, error: sqlite3.Error) -> Unavailable:
    if _code(error).startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
        advice = "Delete it; the next run makes it again"
    else:
        advice = "Check that disk's space and permissions, or set ESX_HOME"
    return Unavailable(f"Cannot use {path}: {error}. {advice}.")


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
    if folder is not None and has_ledger(folder):
        try:
            with closing(Ledger.open(folder, create=False)) as original:
                if original.one("PRAGMA user_version"):
                    return original.copy_to(temporary)
        except sqlite3.OperationalError:
            raise
        except sqlite3.DatabaseError:
            log.warning("%s is damaged; a real run would rebuild it.", folder / FILE_NAME)
            remove_ledger(temporary)
    return Ledger.open(temporary)
