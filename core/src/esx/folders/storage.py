"""What the walker needs of a place where files are kept."""

from collections.abc import Iterable
from typing import Any, Protocol

from esx.model import Resource


class FileStatus(Protocol):
    """The part of `os.stat_result` that every back end can give."""

    @property
    def st_mode(self) -> int: ...
    @property
    def st_size(self) -> int: ...
    @property
    def st_mtime_ns(self) -> int: ...


class Storage(Protocol):
    """Places are named by their URIs, and a folder's ends with a slash. Faults are OSErrors.

    After a walk, each folder's time is asked for again. A back end where that is slow may add
    `folder_times(folders)`, which yields each folder that matters with its time, or with 0.
    One whose files have POSIX rights may add `permissions`, which is a `Permissions`.
    """

    def stat(self, uri: str) -> FileStatus:
        """Follows links."""

    def scan(self, folder: str) -> Iterable[tuple[str, FileStatus | OSError]]:
        """Names, without following links. The work may start at once; faults come on iteration."""

    def resolve(self, uri: str) -> str:
        """The URI that links lead to, which need not exist."""

    def path(self, uri: str) -> str:
        """The URI less its scheme and host, as a pattern would spell it."""

    def is_volume(self, uri: str) -> bool:
        """Whether a disk is mounted on this folder now. Here the URI has no final slash."""

    def resource(self, uri: str, status: Any) -> Resource: ...


def as_folder(uri: str) -> str:
    return uri if uri.endswith("/") else f"{uri}/"
