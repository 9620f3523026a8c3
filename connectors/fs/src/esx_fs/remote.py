"""List and download the files of a source that fsspec reaches."""

import io
import os
import posixpath
import tempfile
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from stat import S_IROTH
from typing import IO

from msgspec import to_builtins

from esx import Content, Incomplete, ItemError, Job, Parsed, Resource, full_path
from esx.folders import as_folder
from esx_fs.attributes import FileAttributes
from esx_fs.connection import RemoteConnection
from esx_fs.history import TreeHistory
from esx_fs.session import CHUNK, RemoteStatus, Session
from esx_fs.settings import FsSettings
from esx_fs.sources import is_ssh, split
from esx_fs.ssh_permissions import SshPermissions
from esx_fs.tags import LARGEST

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
        self._scratch = job.settings.temp_dir and full_path(job.settings.temp_dir, job.folder)
        self._connection = RemoteConnection(source, job)
        self._listers = ThreadPoolExecutor(_LISTING_THREADS)
        self.history = TreeHistory(source, job)
        self.permissions = SshPermissions(self._connection) if is_ssh(source) else None

    def stat(self, uri: str) -> RemoteStatus:
        return self._connection.call(lambda session: session.stat(self._path(session, uri)))

    def scan(self, folder: str) -> Iterator[tuple[str, RemoteStatus]]:
        def ask(session: Session) -> Entries:
            path = self._path(session, folder)
            entries = session.scan(path)
            if unsure := self.history.record(folder, entries):
                own, *disks = session.disks([path, *(as_folder(path) + name for name in unsure)])
                for name, disk in zip(unsure, disks, strict=True):
                    if disk != own:
                        self.history.note_mount_point(folder + name)
            return entries

        def wait(listing: Future[Entries]) -> Iterator[tuple[str, RemoteStatus]]:
            entries = listing.result()
            if self.permissions:
                self.permissions.note(folder, entries)
            yield from entries

        return wait(self._listers.submit(self._connection.call, ask))

    def resolve(self, uri: str) -> str:
        if not is_ssh(uri):
            return uri
        path = self._connection.call(lambda session: session.resolve(self._path(session, uri)))
        return split(uri)[0] + path

    def path(self, uri: str) -> str:
        return split(uri)[1]

    def is_volume(self, uri: str) -> bool:
        def ask(session: Session) -> list[str | None]:
            path = self._path(session, uri)
            return session.disks([path, f"{path}/.." if is_root else posixpath.dirname(path)])

        is_root = as_folder(uri) == as_folder(self._source)
        if not is_ssh(uri) or self.history.is_plain(uri):
            return False
        if not (is_root or self.history.tells_disks_apart):
            return False
        own, outer = self._connection.call(ask)
        self.history.tells_disks_apart |= own is not None
        return None not in (own, outer) and own != outer

    def folder_times(self, folders: Sequence[str]) -> Iterator[tuple[str, int]]:
        def ask(session: Session) -> list[int | None]:
            return session.folder_times([self._path(session, folder) for folder in folders])

        # If no name is missing, nothing will be deleted, wherever it may have moved.
        if self.history.names_changed():
            for folder, modified in zip(folders, self._connection.call(ask), strict=True):
                if modified is not None:
                    yield folder, modified

    def read(self, uri: str) -> bytes:
        """A small file, or enough of a large one to show that it is not."""

        def ask(session: Session) -> bytes:
            def write(chunk: bytes) -> None:
                if buffer.write(chunk) and buffer.tell() > LARGEST:
                    raise FileTooLarge

            buffer, path = io.BytesIO(), self._path(session, uri)
            with suppress(FileTooLarge):
                session.download(path, session.stat(path).st_size, write)
            return buffer.getvalue()

        return self._connection.call(ask)

    def resource(self, uri: str, status: RemoteStatus) -> Resource:
        attributes = FileAttributes(status.st_size, status.st_mtime_ns / 1e9 or None)
        version = _version(status)
        if self._settings.writes_attributes:
            attributes.mode, attributes.owner, attributes.group = (
                status.permissions,
                status.owner,
                status.group,
            )
        # A file that not all may read could be one that we have just been locked out of.
        private = status.permissions is not None and not status.permissions & S_IROTH
        if self._settings.writes_attributes or private:
            version += f"-{status.permissions}-{status.owner}-{status.group}"
        return Resource(
            uri, version if status.st_mtime_ns or status.tag else None, to_builtins(attributes)
        )

    def fetch(self, resource: Resource) -> Content | Incomplete:
        settings, size = self._settings, resource.meta.get("size", 0)
        needs = (settings.index_content, settings.filters, settings.checksum, settings.store_source)
        if not any(needs):
            return Content(resource, b"")
        try:
            return self._content(resource, size)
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

    def original(self, resource: Resource) -> Content | None:
        """The file again, if it is still the one that was indexed."""
        uri, status = resource.uri, self.stat(resource.uri)
        if resource.version and not f"{resource.version}-".startswith(f"{_version(status)}-"):
            return None
        below = uri.removeprefix(self._source.rstrip("/"))
        expected = self.resolve(self._source).rstrip("/") + below
        if not self._settings.follow_symlinks and self.resolve(uri) != expected:
            return None
        try:
            return self._content(resource, status.st_size)
        except FileTooLarge:
            raise ItemError(
                f"The original is over {self._largest!s} (limits.download_size)."
            ) from None

    def close(self) -> None:
        self._connection.close()
        self._listers.shutdown(wait=False, cancel_futures=True)

    def _path(self, session: Session, uri: str) -> str:
        root, (parent, _, name) = as_folder(self._source), uri.rpartition("/")
        if as_folder(uri) == root:
            return session.root
        if uri.startswith(root):
            return (session.root and as_folder(session.root)) + uri[len(root) :].removesuffix("/")
        below = self._source.removeprefix(parent)
        if name and below.startswith("/") and not (is_ssh(uri) and below.startswith("/~")):
            # In a folder above the source. The session's root may start elsewhere than the URI.
            folder = session.root
            for _ in range(below.count("/")):
                folder = posixpath.dirname(folder)
            return posixpath.join(folder, name)
        return self.path(uri)

    def _content(self, resource: Resource, size: int) -> Content:
        if size > self._largest:
            raise FileTooLarge
        return self._connection.call(lambda session: self._download(session, resource, size))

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
        if self._scratch:
            os.makedirs(self._scratch, exist_ok=True)
        descriptor, location = tempfile.mkstemp(dir=self._scratch)
        try:
            with open(descriptor, "wb") as file:
                save(file)
        except BaseException:
            with suppress(OSError):
                os.unlink(location)
            raise
        return Content(resource, location=location, temporary=True)


def _version(status: RemoteStatus) -> str:
    return f"{status.st_mtime_ns}-{status.st_size}-{status.tag}".removesuffix("-")
