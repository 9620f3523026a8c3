"""List and download the files of a source that fsspec reaches."""

import io
import os
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import IO

from msgspec import to_builtins

from esx import Content, Incomplete, ItemError, Job, Parsed, Resource
from esx.folders import as_folder
from esx_fs.attributes import FileAttributes
from esx_fs.connection import RemoteConnection
from esx_fs.session import CHUNK, RemoteStatus, Session
from esx_fs.settings import FsSettings
from esx_fs.sources import is_ssh, split

Entries = list[tuple[str, RemoteStatus]]

_LISTING_THREADS = 16


class FileTooLarge(ItemError):
    """A file has grown past the limit since it was listed."""


class Remotes:
    """A storage for each remote source, in one process."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._storages: dict[str, RemoteStorage] = {}
        self._lock = threading.Lock()

    def __getitem__(self, source: str) -> "RemoteStorage":
        with self._lock:
            if source not in self._storages:
                self._storages[source] = RemoteStorage(source, self._job)
            return self._storages[source]

    def close(self) -> None:
        for storage in self._storages.values():
            storage.close()


class RemoteStorage:
    """The walker's `Storage` for one remote source, and its downloads. Scans run on threads."""

    def __init__(self, source: str, job: Job) -> None:
        self._source = source
        self._settings: FsSettings = job.settings
        self._largest = job.limits.download_size
        self._connection = RemoteConnection(source, job)
        self._listers = ThreadPoolExecutor(_LISTING_THREADS)

    def stat(self, uri: str) -> RemoteStatus:
        return self._connection.call(lambda session: session.stat(self._path(session, uri)))

    def scan(self, folder: str) -> Iterator[tuple[str, RemoteStatus]]:
        def ask(session: Session) -> Entries:
            return session.scan(self._path(session, folder))

        def wait(listing: Future[Entries]) -> Iterator[tuple[str, RemoteStatus]]:
            yield from listing.result()

        return wait(self._listers.submit(self._connection.call, ask))

    def resolve(self, uri: str) -> str:
        if not is_ssh(uri):
            return uri
        path = self._connection.call(lambda session: session.resolve(self._path(session, uri)))
        return split(uri)[0] + path

    def path(self, uri: str) -> str:
        return split(uri)[1]

    def is_volume(self, uri: str) -> bool:
        return False

    def resource(self, uri: str, status: RemoteStatus) -> Resource:
        attributes = FileAttributes(status.st_size, status.st_mtime_ns / 1e9 or None)
        version = f"{status.st_mtime_ns}-{status.st_size}-{status.tag}".removesuffix("-")
        if self._settings.attributes_support:
            attributes.mode, attributes.owner, attributes.group = (
                status.permissions,
                status.owner,
                status.group,
            )
            version += f"-{attributes.mode}-{attributes.owner}-{attributes.group}"
        return Resource(
            uri, version if status.st_mtime_ns or status.tag else None, to_builtins(attributes)
        )

    def fetch(self, resource: Resource) -> Content | Incomplete:
        settings, size = self._settings, resource.meta.get("size", 0)
        if not (settings.index_content or settings.checksum or settings.store_source):
            return Content(resource, b"")
        try:
            if size > self._largest:
                raise FileTooLarge
            return self._connection.call(lambda session: self._download(session, resource, size))
        except FileTooLarge:
            warning = f"not read: larger than {self._largest!s} (limits.download_size)"
            parsed = Parsed(warning=warning, traits=frozenset({"limited"}))
            return Content(resource, b"", parsed=parsed)
        except FileNotFoundError:
            return Incomplete(resource.uri, "removed while the crawl ran", expected=True)
        except PermissionError:
            raise
        except OSError as error:
            raise ItemError(f"cannot be downloaded: {error.strerror or error}") from error

    def close(self) -> None:
        self._connection.close()
        self._listers.shutdown(wait=False, cancel_futures=True)

    def _path(self, session: Session, uri: str) -> str:
        inner = uri[len(as_folder(self._source)) :].removesuffix("/")
        if not inner:
            return session.root
        return as_folder(session.root) + inner if session.root else inner

    def _download(self, session: Session, resource: Resource, size: int) -> Content:
        def save(file: IO[bytes]) -> None:
            def write(chunk: bytes) -> None:
                if file.tell() + len(chunk) > self._largest:
                    raise FileTooLarge
                file.write(chunk)

            session.download(self._path(session, resource.uri), size, write)

        if size <= CHUNK:
            save(buffer := io.BytesIO())
            return Content(resource, buffer.getvalue())
        descriptor, location = tempfile.mkstemp()
        try:
            with open(descriptor, "wb") as file:
                save(file)
        except BaseException:
            with suppress(OSError):
                os.unlink(location)
            raise
        return Content(resource, location=location, temporary=True)
