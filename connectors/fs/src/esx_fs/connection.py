"""Keep a session with a remote source open: reconnect, retry, and know when to give up."""

import errno
import socket
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from esx import EsxError, Job, Unavailable, UsageError, describe
from esx_fs.fsspec_session import FsspecSession, check_installed
from esx_fs.ftp import FtpSession
from esx_fs.object_stores import FlatSession, S3Session
from esx_fs.session import Session
from esx_fs.sources import is_object_store, is_ssh

T = TypeVar("T")

_PAUSES = (0.1, 1.0, 3.0)
# After this many requests in a row have run out of tries, the server is left alone for a while.
_MOST_FAILED_REQUESTS = 2
_PATH_FAULTS = (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError)


class RemoteConnection:
    """One session with a remote source, shared by threads and opened on first use.

    When the connection fails, `call` opens a new session and tries again, after each of `_PAUSES`.
    Once several requests in a row have run out of tries, all calls fail at once for `fs.timeout`,
    so that a dead server does not cost a timeout for each file. A refused login is never repeated.
    """

    def __init__(self, source: str, job: Job) -> None:
        self._source = source
        self._job = job
        self._session: Session | None = None
        self._opening = threading.Lock()
        self._retrying = threading.Lock()
        self._opened_once = False
        self._fatal_error: str | None = None
        self._failed_requests = 0
        self._last_failure = (0.0, "")

    def call(self, request: Callable[[Session], T]) -> T:
        """Raises OSError if this request fails, and EsxError if none can succeed for now."""
        try:
            return self._try(request)
        except (ConnectionError, TimeoutError) as error:
            fault: OSError = error
        # One at a time: a request that hangs must not take the others down with it again.
        with self._retrying:
            for pause in _PAUSES:
                if isinstance(fault, ConnectionRefusedError) and not self._opened_once:
                    break
                if self._session is None and self._failed_requests < _MOST_FAILED_REQUESTS:
                    time.sleep(pause)
                try:
                    return self._try(request)
                except ConnectionError as error:
                    fault = error
                except TimeoutError as error:
                    fault = error
                    break
            self._failed_requests += 1
            self._last_failure = time.monotonic(), str(fault)
        raise fault

    def close(self) -> None:
        self._fatal_error = "The pass has ended."
        if self._session:
            self._drop(self._session)

    def _try(self, request: Callable[[Session], T]) -> T:
        session = None
        try:
            session = self._open()
            result = request(session)
        except (EsxError, *_PATH_FAULTS):
            raise
        except (OSError, EOFError) as error:
            if isinstance(error, OSError) and error.errno in (errno.EIO, errno.ENOSPC):
                raise
            if session:
                self._drop(session)
            raise self._connection_fault(error) from error
        except Exception as error:
            # Each back end has errors of its own, for a damaged archive, say.
            raise OSError(errno.EIO, describe(error)) from error
        self._failed_requests = 0
        return result

    def _open(self) -> Session:
        with self._opening:
            if self._fatal_error:
                # A wrong password, tried for each file, would lock the account.
                raise UsageError(self._fatal_error)
            when, cause = self._last_failure
            if (
                self._failed_requests >= _MOST_FAILED_REQUESTS
                and time.monotonic() < when + self._job.settings.timeout
            ):
                raise Unavailable(f"{self._source} is not answering: {cause}")
            if self._session is None:
                try:
                    self._session = self._new_session()
                except UsageError as error:
                    self._fatal_error = str(error)
                    raise
                except TimeoutError as error:
                    # Count it now, or each thread that waits for this lock would time out in turn.
                    self._failed_requests += 1
                    self._last_failure = time.monotonic(), str(self._connection_fault(error))
                    raise
                self._opened_once = True
            return self._session

    def _new_session(self) -> Session:
        if is_ssh(self._source):
            from esx_fs.ssh import SshSession

            return SshSession(self._source, self._job)
        if self._source.startswith("smb://") and "::" not in self._source:
            check_installed("smb")
            from esx_fs.smb import SmbSession

            return SmbSession(self._source, self._job)
        return _fsspec_session(self._source, self._job)

    def _drop(self, session: Session) -> None:
        if self._session is session:
            self._session = None
        session.close()

    def _connection_fault(self, error: Exception) -> OSError:
        if isinstance(error, TimeoutError):
            return TimeoutError(f"timed out after {self._job.settings.timeout} (fs.timeout)")
        if isinstance(error, ConnectionRefusedError):
            return ConnectionRefusedError("the connection was refused")
        if isinstance(error, socket.gaierror):
            return ConnectionRefusedError("the host's name is not known")
        plain = type(error) is ConnectionError
        return ConnectionError(str(error) if plain else describe(error))


def _fsspec_session(source: str, job: Job) -> Session:
    links = source.split("::")
    protocols = [link.partition("://")[0] if "://" in link else "file" for link in links]
    if {"ssh", "sftp"} & set(protocols[1:]):
        raise UsageError(f"{source}: SSH cannot be chained, as its host key would go unchecked.")
    for protocol in protocols:
        check_installed(protocol)
    match protocols:
        case ["ftp"]:
            return FtpSession(source, protocols, job)
        case ["s3" | "s3a"]:
            return S3Session(source, protocols, job)
        case [_] if is_object_store(source):
            return FlatSession(source, protocols, job)
    return FsspecSession(source, protocols, job)
