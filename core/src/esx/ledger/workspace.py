"""A job's folder of state: its lock, its ledger and its scratch files."""

import logging
import shutil
import sqlite3
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from esx.errors import Unavailable, UsageError
from esx.ledger import integrity
from esx.ledger.ledger import Ledger
from esx.ledger.migrations import upgrade
from esx.ledger.schema import FORMAT, SCHEMA
from esx.state import delete_database, home, open_database, state_folder

log = logging.getLogger("esx")

_LEDGER = "ledger.sqlite"
_DISK_ADVICE = "Check that disk's space and permissions, or set ESX_HOME"


class Workspace:
    """There is one for each job and target. Nothing is created until it is `locked`."""

    def __init__(self, name: str) -> None:
        self.folder = home() / "jobs" / name
        self._ledger = self.folder / _LEDGER
        self._lock = self.folder / "lock"
        self._service = self.folder / "service"
        self._idle = self.folder / "idle"
        self._deleted = False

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
        if self._deleted and sys.platform == "win32":
            # Windows has kept the lock's file while it was held.
            with suppress(OSError):
                self._lock.unlink(missing_ok=True)
                self.folder.rmdir()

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

    def move_to(self, other: "Workspace") -> None:
        """Hand this job's state to a workspace that has no ledger."""
        with self.locked(self.folder.name):
            shutil.rmtree(other.folder, ignore_errors=True)
        self.folder.rename(other.folder)

    def delete(self) -> None:
        """Only for the holder of the lock."""
        _remove(self._ledger)
        shutil.rmtree(self.folder, ignore_errors=True)
        self._deleted = True

    @contextmanager
    def serving(self) -> Iterator[None]:
        """Mark the job as a service. The mark outlasts only an end that nobody asked for."""
        with suppress(OSError):
            self._service.touch()
        try:
            yield
        except (KeyboardInterrupt, GeneratorExit, UsageError):
            self.forget_service()
            raise
        self.forget_service()

    def forget_service(self) -> None:
        self._service.unlink(missing_ok=True)
        self.mark_idle(False)

    def mark_idle(self, idle: bool) -> None:
        """A service holds the lock between its passes too."""
        with suppress(OSError):
            self._idle.touch() if idle else self._idle.unlink()

    def is_busy(self) -> bool:
        return self.is_running() and not self._idle.exists()

    def has_service(self) -> bool:
        return self._service.exists() and self.is_running()

    def service_died(self) -> bool:
        return self._service.exists() and not self.is_running()

    def is_damaged(self) -> bool:
        try:
            integrity.is_sealed(self._ledger)
        except integrity.Damaged:
            # A run that began meanwhile has removed the checksum.
            return integrity.seal_path(self._ledger).exists() and not self.is_running()
        return False

    def read_meta(self, *names: str) -> list[Any]:
        """Some values of `Ledger.meta`, all None while a first run is still making the ledger."""
        try:
            with closing(Ledger(self._connect(create=False))) as ledger:
                return [ledger.meta.get(name) for name in names]
        except (sqlite3.Error, ValueError, TypeError) as error:
            if "no such table" in str(error):
                return [None] * len(names)
            raise Unavailable(f"Cannot read {self._ledger}: {error}.") from error

    @contextmanager
    def reading(self) -> Iterator[Ledger]:
        """For `Ledger.queries`, which work on every format. Needs no lock."""
        with self._explaining_errors(), closing(Ledger(self._connect(create=False))) as ledger:
            try:
                yield ledger
            except (ValueError, TypeError, AttributeError) as error:
                # A reader does not verify the checksum, so it may meet any value.
                raise Unavailable(
                    f"{self._ledger} is damaged. Its next run rebuilds it."
                ) from error

    @contextmanager
    def writing(self) -> Iterator[Ledger]:
        """Only for the holder of the lock. A damaged ledger is replaced by an empty one."""
        with self._explaining_errors(), closing(_open_sound(self._ledger, self._ledger)) as ledger:
            yield ledger
            integrity.seal(self._ledger, ledger.database.connection)

    @contextmanager
    def trial_copy(self) -> Iterator[Ledger]:
        """A copy for a dry run to work on."""
        with self._explaining_errors(), tempfile.TemporaryDirectory(prefix="esx-") as temporary:
            path = Path(temporary) / _LEDGER
            if self.has_ledger():
                self._copy_to(path)
            with closing(_open_sound(path, self._ledger)) as ledger:
                yield ledger

    def _connect(self, *, create: bool) -> sqlite3.Connection:
        return open_database(self._ledger, SCHEMA if create else None, FORMAT, create=create)

    def _copy_to(self, path: Path) -> None:
        try:
            if self.is_damaged():
                raise integrity.Damaged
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


def _open_sound(path: Path, shown: Path) -> Ledger:
    try:
        return _open_current(path)
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        if not integrity.is_damage(error):
            raise
    log.warning("%s is damaged; rebuilding it from the index.", shown)
    _remove(path)
    return _open_current(path)


def _open_current(path: Path) -> Ledger:
    # Before SQLite opens it: closing any descriptor of a file drops the process's locks on it.
    known_sound = not path.exists() or integrity.is_sealed(path)
    connection = open_database(path, SCHEMA, FORMAT, create=True)
    try:
        integrity.seal_path(path).unlink(missing_ok=True)
        upgrade(connection)
        if not known_sound:
            integrity.examine(connection)
        return Ledger(connection)
    except BaseException:
        connection.close()
        raise


def _remove(ledger: Path) -> None:
    integrity.seal_path(ledger).unlink(missing_ok=True)
    delete_database(ledger)
