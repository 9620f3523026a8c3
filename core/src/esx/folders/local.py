"""This machine's files. Plain system calls are twice as fast as fsspec, with nanosecond times."""

import os
import re
import sys
import weakref
import zlib
from collections.abc import Iterator
from stat import S_ISLNK

from esx.folders.local_permissions import LocalPermissions, system_permissions
from esx.job import Job
from esx.model import Resource
from esx.paths import drive_of, resolved, to_path

if sys.platform == "win32":
    from esx.windows.files import Status, entries_of, status_of
else:
    from os import stat_result as Status

    status_of = os.stat

_HEAD_BYTES = 4096
_VERSION = re.compile(r"-?\d+-\d+-(\d+)(?:-.*)?")


class LocalEntries:
    """A folder's names come first, and each status only when it is due: a folder may be huge."""

    def __init__(self, folder: str, permissions: LocalPermissions | None) -> None:
        self._folder, self._permissions = folder, permissions

    def __iter__(self) -> Iterator[tuple[str, Status | OSError]]:
        return self.open()[1]

    def open(
        self, only: set[str] | None = None
    ) -> tuple[list[str], Iterator[tuple[str, Status | OSError]]]:
        """All names, and the statuses of all or of `only` these."""
        if sys.platform == "win32":
            entries = list(entries_of(to_path(self._folder)))
            chosen = (entry for entry in entries if only is None or entry[0] in only)
            return [name for name, _ in entries], chosen
        # The dot needs the right to enter the folder, without which no file in it can be read.
        path = f"{self._folder}."
        names = os.listdir(path)
        # Through a descriptor, the system need not walk the whole path again for each file.
        folder = _OpenFolder(path)
        if self._permissions:
            self._permissions.note_opened(self._folder, folder.descriptor)
        return names, folder.statuses(names if only is None else [n for n in names if n in only])


class _OpenFolder:
    """It is closed after its last status, or when nobody wants them."""

    def __init__(self, path: str) -> None:
        self.descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
        self._close = weakref.finalize(self, os.close, self.descriptor)

    def statuses(self, names: list[str]) -> Iterator[tuple[str, Status | OSError]]:
        descriptor, lstat = self.descriptor, os.lstat
        for name in names:
            try:
                yield name, lstat(name, dir_fd=descriptor)
            except OSError as error:
                yield name, error
        self._close()


class LocalStorage:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._mount_names = {os.path.basename(path) for path in mount_points()}

    def stat(self, uri: str) -> Status:
        return file_status(uri)

    def scan(self, folder: str) -> LocalEntries:
        return LocalEntries(folder, system_permissions(self._job))

    def resolve(self, uri: str) -> str:
        return resolved(uri)

    def path(self, uri: str) -> str:
        return uri

    def is_volume(self, uri: str) -> bool:
        if sys.platform == "win32":
            # A disk that is mounted on a folder is a link there.
            return uri == drive_of(uri) and os.path.isdir(to_path(uri))
        try:
            if S_ISLNK((status := os.lstat(uri)).st_mode):
                return self.is_volume(os.path.realpath(uri, strict=True))
            # A btrfs subvolume is in no table of mounts, but has a device of its own.
            if status.st_dev != os.stat(os.path.dirname(uri)).st_dev:
                return True
        except OSError:
            return False
        # A bind mount may be on its parent's device. The table may change during a pass.
        name = os.path.basename(uri)
        return bool(name) and name in self._mount_names and os.path.realpath(uri) in mount_points()

    def resource(self, uri: str, status: Status) -> Resource:
        return Resource(uri, file_version(status))


def file_status(uri: str) -> Status:
    """Follows links."""
    return status_of(to_path(uri))


def file_version(status: Status) -> str:
    """The change time is part of it, since a copy or restore may keep the modification time."""
    return f"{status.st_mtime_ns}-{status.st_ctime_ns}-{status.st_size}"


def head_checksum(uri: str) -> str | None:
    """A checksum of a file's start. It tells a copy of the file from another of the same size."""
    try:
        with open(to_path(uri), "rb") as file:
            return f"{zlib.crc32(file.read(_HEAD_BYTES)):08x}"
    except OSError:
        return None


def size_in(version: str | None) -> int | None:
    """The size that `file_version` put into a version. None for any other kind of version."""
    found = _VERSION.fullmatch(version or "")
    return int(found[1]) if found else None


def mount_points() -> frozenset[str]:
    if sys.platform == "win32":
        return frozenset()
    import psutil

    try:
        return frozenset(mount.mountpoint for mount in psutil.disk_partitions(all=True))
    except OSError:
        return frozenset()
