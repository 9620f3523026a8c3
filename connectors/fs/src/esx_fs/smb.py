"""Windows shares through smbprotocol, whose faults are told apart by their NT status."""

import errno
import re
import stat
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC
from typing import Any
from urllib.parse import urlsplit

import smbclient
from smbprotocol import exceptions
from smbprotocol.header import NtStatus

from esx import Job, UsageError
from esx_fs.session import CHUNK, RemoteStatus, Session, Write
from esx_fs.sources import login_for, split

_ERRORS = {
    NtStatus.STATUS_ACCESS_DENIED: (errno.EACCES, "Permission denied"),
    NtStatus.STATUS_PRIVILEGE_NOT_HELD: (errno.EACCES, "Permission denied"),
    NtStatus.STATUS_OBJECT_NAME_NOT_FOUND: (errno.ENOENT, "No such file or directory"),
    NtStatus.STATUS_OBJECT_PATH_NOT_FOUND: (errno.ENOENT, "No such file or directory"),
    NtStatus.STATUS_NOT_FOUND: (errno.ENOENT, "No such file or directory"),
    NtStatus.STATUS_DELETE_PENDING: (errno.ENOENT, "No such file or directory"),
    NtStatus.STATUS_BAD_NETWORK_NAME: (errno.ENOENT, "No such share"),
    NtStatus.STATUS_NOT_A_DIRECTORY: (errno.ENOTDIR, "Not a directory"),
    NtStatus.STATUS_FILE_IS_A_DIRECTORY: (errno.EISDIR, "Is a directory"),
    NtStatus.STATUS_SHARING_VIOLATION: (errno.EIO, "another program has it open"),
    0xC0000054: (errno.EIO, "another program has locked it"),  # STATUS_FILE_LOCK_CONFLICT
}
# The share was closed, or the session ended or expired. Any other status is about one request.
_SESSION_LOST = (0xC00000C9, 0xC0000203, 0xC000035C)
_OPTIONS = ("username", "password", "port", "encrypt", "auth_protocol", "require_signing")
_DIRECTORY = 0x10


class SmbSession(Session):
    """A `Session` with a connection of its own, which takes one request at a time.

    fsspec's SMB opens each file of a folder to list it, so one forbidden file hides all the others.
    """

    def __init__(self, source: str, job: Job) -> None:
        origin, self.root = split(source)
        try:
            address = urlsplit(origin)
            self._host, port = address.hostname, address.port
        except ValueError:
            self._host = None
        if not self._host or not self.root.strip("/"):
            raise UsageError(f"{source} names no share. Use smb://USER@HOST/SHARE/PATH.")
        self._timeout: float = job.settings.timeout
        self._lock = threading.Lock()
        self._connections: dict[str, Any] = {}
        given = job.settings.storage_options
        user, password = login_for(source, job)
        # A URL writes DOMAIN;USER, since it cannot hold a backslash.
        typed = {"username": user and re.sub(";", r"\\", user), "password": password, "port": port}
        self._options: dict[str, Any] = {
            **{name: given[name] for name in _OPTIONS if name in given},
            **{name: value for name, value in typed.items() if value},
            "connection_timeout": self._timeout,
            "connection_cache": self._connections,
        }
        try:
            self._log_in(origin)
        except BaseException:
            self.close()
            raise

    def stat(self, path: str) -> RemoteStatus:
        with self._request():
            status = smbclient.stat(self._unc(path), **self._options)
        return RemoteStatus(
            stat.S_IFMT(status.st_mode), status.st_size, status.st_mtime_ns // 1000 * 1000
        )

    def scan(self, path: str) -> list[tuple[str, RemoteStatus]]:
        entries = []
        with self._request() as progress:
            for entry in smbclient.scandir(self._unc(path), **self._options):
                progress.set()
                info = entry.smb_info
                kind = stat.S_IFDIR if info.file_attributes & _DIRECTORY else stat.S_IFREG
                modified = round(info.last_write_time.replace(tzinfo=UTC).timestamp() * 10**6)
                # With no way to resolve links, following them could go round for ever.
                kind = 0 if entry.is_symlink() else kind
                entries.append((entry.name, RemoteStatus(kind, info.end_of_file, modified * 1000)))
        return entries

    def resolve(self, path: str) -> str:
        return path

    def folder_times(self, paths: Sequence[str]) -> list[int | None]:
        def time_of(path: str) -> int | None:
            try:
                return self.stat(path).st_mtime_ns
            except (FileNotFoundError, NotADirectoryError):
                return None
            except PermissionError:
                return 0

        return [time_of(path) for path in paths]

    def download(self, path: str, size: int, write: Write) -> None:
        # Others must be able to read, save and delete the file while it is being read here.
        options = self._options | {"mode": "rb", "buffering": 0, "share_access": "rwd"}
        with self._request() as progress, smbclient.open_file(self._unc(path), **options) as file:
            while chunk := file.read(CHUNK):
                progress.set()
                write(chunk)

    def close(self) -> None:
        # Logging off would wait for a server that may not be answering.
        for connection in list(self._connections.values()):
            with suppress(OSError):
                connection.transport.close()

    def _log_in(self, origin: str) -> None:
        with self._request():
            try:
                smbclient.register_session(self._host, **self._options)
            except (exceptions.SMBAuthenticationError, exceptions.SMBResponseException) as error:
                raise UsageError(f"{origin} refused the login: {error}") from None

    def _unc(self, path: str) -> str:
        return rf"\\{self._host}" + path.replace("/", "\\")

    @contextmanager
    def _request(self) -> Iterator[threading.Event]:
        """Set the event at each sign of life: smbprotocol itself would wait for ever."""
        progress, done, timed_out = threading.Event(), threading.Event(), threading.Event()

        def watch() -> None:
            while not done.wait(self._timeout):
                if not progress.is_set():
                    timed_out.set()
                    return self.close()
                progress.clear()

        with self._lock:
            threading.Thread(target=watch, daemon=True).start()
            try:
                yield progress
            except (exceptions.SMBException, ValueError, OSError) as error:
                raise (TimeoutError() if timed_out.is_set() else _as_os_error(error)) from None
            finally:
                done.set()


def _as_os_error(error: Exception) -> Exception:
    if isinstance(error, ValueError) and isinstance(error.__cause__, OSError):
        return error.__cause__  # it could not connect
    if not isinstance(error, exceptions.SMBException):
        return error
    status = getattr(error, "ntstatus", None) or getattr(error, "status", None)
    if status is None or status in _SESSION_LOST:
        return ConnectionError("the connection was lost")
    return OSError(*_ERRORS.get(status, (errno.EIO, f"the server says: status {status:#x}")))
