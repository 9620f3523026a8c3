"""A job's folder of state: its lock, its ledger and its scratch files."""

import logging
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from esx.errors import Unavailable
from esx.ledger.ledger import Ledger
from esx.ledger.migrations import upgrade
from esx.ledger.schema import FORMAT, SCHEMA
from esx.state import home, open_database, state_folder

log = logging.getLogger("esx")

_LEDGER = "ledger.sqlite"
_DISK_ADVICE = "Check that disk's space and permissions, or set ESX_HOME"


class Workspace:
    """There is one for each job and target. Nothing is created until it is `locked`."""

    def __init__(self, name: str) -> None:
        self.folder = home() / "jobs" / name
        self._ledger = self.folder / _LEDGER
        self._lock = self.folder / "lock"

    @classmethod
    def all(cls) -> list["Workspace"]:
        return [cls(path.parent.name) for path in (home() / "jobs").glob(f"*/{_LEDGER}")]

    def has_ledger(self) -> bool:
        return self._ledger.exists()

    @contextmanager
    def locked(self, job_name: str) -> Iterator[None]:
        """Hold the job's lock. The system releases it when the process ends, however it does."""
        from filelock import FileLock, Timeout

        state_folder("jobs", self.folder.name)
        with ExitStack() as stack:
            try:
                # Waits only long enough to outlast `esx status` looking at the lock.
                stack.enter_context(FileLock(self._lock, timeout=0.1, thread_local=False))
            except Timeout:
                raise Unavailable(
                    f"Job {job_name} is already running. Wait for it, or stop it."
                ) from None
            except OSError as error:
                raise Unavailable(
                    f"Cannot use {self._lock}: {error.strerror}. {_DISK_ADVICE}."
                ) from error
            yield

    def is_running(self) -> bool:
        from filelock import FileLock, Timeout

        try:
            if self._lock.exists():
                with FileLock(self._lock, timeout=0):
                    pass
        except OSError as error:
            return isinstance(error, Timeout)
        return False

    def scratch_folder(self) -> str:
        """Where a locked job's workers keep temporary files, emptied of what a killed run left."""
        shutil.rmtree(self.folder / "scratch", ignore_errors=True)
        return str(state_folder("jobs", self.folder.name, "scratch"))

    def read_meta(self, *names: str) -> list[Any]:
        """Some values of `Ledger.meta`, all None while a first run is still making the ledger."""
        try:
            with closing(Ledger(self._connect(create=False))) as ledger:
                return [ledger.meta.get(name) for name in names]
        except sqlite3.Error as error:
            if "no such table" in str(error):
                return [None] * len(names)
            raise Unavailable(f"Cannot read {self._ledger}: {error}.") from error

    @contextmanager
    def reading(self) -> Iterator[Ledger]:
        """For `Ledger.queries`, which work on every format. Needs no lock."""
        with self._explaining_errors(), closing(Ledger(self._connect(create=False))) as ledger:
            yield ledger

    @contextmanager
    def writing(self, *, from_scratch: bool = False) -> Iterator[Ledger]:
        """Only for the holder of the lock."""
        with self._explaining_errors(), closing(self._open(from_scratch)) as ledger:
            yield ledger

    @contextmanager
    def trial_copy(self, *, from_scratch: bool = False) -> Iterator[Ledger]:
        """A copy for a dry run to work on."""
        with self._explaining_errors(), tempfile.TemporaryDirectory(prefix="esx-") as temporary:
            path = Path(temporary) / _LEDGER
            if self.has_ledger() and not from_scratch:
                self._copy_to(path)
            with closing(_open_current(path)) as ledger:
                yield ledger

    def _connect(self, *, create: bool) -> sqlite3.Connection:
        return open_database(self._ledger, SCHEMA if create else None, FORMAT, create=create)

    def _open(self, from_scratch: bool) -> Ledger:
        try:
            ledger = _open_current(self._ledger)
            if not from_scratch or ledger.meta.get("job") is None:
                return ledger
            ledger.close()
        except sqlite3.OperationalError:
            raise
        except sqlite3.DatabaseError:
            log.warning("%s is damaged; rebuilding it from the index.", self._ledger)
        _remove(self._ledger)
        return _open_current(self._ledger)

    def _copy_to(self, path: Path) -> None:
        try:
            with (
                closing(self._connect(create=False)) as original,
                closing(sqlite3.connect(path)) as copy,
            ):
                original.backup(copy)
        except sqlite3.OperationalError:
            raise
        except sqlite3.DatabaseError:
            log.warning("%s is damaged; a real run would rebuild it.", self._ledger)
            _remove(path)

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorname", "")
            damaged = code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))
            advice = "Delete it; the next run makes it again" if damaged else _DISK_ADVICE
            raise Unavailable(f"Cannot use {self._ledger}: {error}. {advice}.") from error


def _open_current(path: Path) -> Ledger:
    connection = open_database(path, SCHEMA, FORMAT, create=True)
    try:
        upgrade(connection)
        return Ledger(connection)
    except BaseException:
        connection.close()
        raise


def _remove(ledger: Path) -> None:
    for suffix in ("-wal", "-shm", ""):
        Path(f"{ledger}{suffix}").unlink(missing_ok=True)
