"""This machine's files. `os.scandir` is twice as fast as fsspec, and has nanosecond times."""

import os
from collections.abc import Iterator

from esx.job import Job
from esx.model import Resource


class LocalStorage:
    def __init__(self, job: Job) -> None:
        self._mount_points = _mount_points()

    def stat(self, uri: str) -> os.stat_result:
        return os.stat(uri)

    def scan(self, folder: str) -> Iterator[tuple[str, os.stat_result | OSError]]:
        # Through a descriptor, the system need not walk the whole path again for each file.
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            with os.scandir(descriptor) as entries:
                for entry in entries:
                    try:
                        yield entry.name, entry.stat(follow_symlinks=False)
                    except OSError as error:
                        yield entry.name, error
        finally:
            os.close(descriptor)

    def resolve(self, uri: str) -> str:
        return os.path.realpath(uri)

    def path(self, uri: str) -> str:
        return uri

    def is_volume(self, uri: str) -> bool:
        # A bind mount may be on its parent's device, and a btrfs subvolume is in no table.
        return uri in self._mount_points or os.path.ismount(uri)

    def resource(self, uri: str, status: os.stat_result) -> Resource:
        return Resource(uri, file_version(status))


def file_version(status: os.stat_result) -> str:
    """The change time is part of it, since a copy or restore may keep the modification time."""
    return f"{status.st_mtime_ns}-{status.st_ctime_ns}-{status.st_size}"


def _mount_points() -> frozenset[str]:
    import psutil

    try:
        return frozenset(mount.mountpoint for mount in psutil.disk_partitions(all=True))
    except OSError:
        return frozenset()
