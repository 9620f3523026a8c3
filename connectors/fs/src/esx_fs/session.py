"""What every kind of remote server is asked, and what it answers."""

import errno
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

Write = Callable[[bytes], object]

CHUNK = 2**20


class RemoteStatus(NamedTuple):
    """`st_mtime_ns` is 0 if unknown. `tag` is whatever else tells a file's versions apart."""

    st_mode: int
    st_size: int
    st_mtime_ns: int
    tag: str = ""
    permissions: int | None = None
    owner: str | None = None
    group: str | None = None


class Session(Protocol):
    """Safe to use from many threads. `root` is the source's own path in this file system."""

    root: str

    def stat(self, path: str) -> RemoteStatus: ...
    def scan(self, path: str) -> list[tuple[str, RemoteStatus]]: ...
    def resolve(self, path: str) -> str: ...
    def download(self, path: str, size: int, write: Write) -> None: ...
    def close(self) -> None: ...

    def look_up(self, path: str) -> RemoteStatus:
        """As `scan` would give it: a link is not followed, and owners have their names."""
        raise OSError(errno.ENOTSUP, "the server does not say who may read")

    def read_link(self, path: str) -> str:
        raise OSError(errno.ENOTSUP, "the server has no links")

    def disks(self, paths: Sequence[str]) -> list[str | None]:
        """For each path, a name for the disk that it is on, if the server tells."""
        return [None] * len(paths)

    def folder_times(self, paths: Sequence[str]) -> list[int | None]:
        """Each folder's time: None if it is gone, and 0 if only a new listing can show a change."""
        return [0] * len(paths)
