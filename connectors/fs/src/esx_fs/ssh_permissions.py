"""The readers of an SSH server's files. SFTP tells their modes, but not their lists."""

import posixpath
from functools import cached_property
from stat import S_ISDIR

from esx.folders import Access, Permissions, as_folder
from esx_fs.connection import RemoteConnection
from esx_fs.session import RemoteStatus
from esx_fs.sources import split


class SshPermissions(Permissions):
    def __init__(self, connection: RemoteConnection) -> None:
        super().__init__()
        self._connection = connection
        self._scanned: dict[str, RemoteStatus] = {}

    def note(self, folder: str, entries: list[tuple[str, RemoteStatus]]) -> None:
        """Keep what a scan said about the folders in it, which spares a request for each."""
        start = as_folder(self.path(folder))
        self._scanned.update(
            (start + name, each) for name, each in entries if S_ISDIR(each.st_mode)
        )

    def path(self, uri: str) -> str:
        path = split(uri)[1]
        return posixpath.join(self._home, path[3:]) if f"{path}/".startswith("/~/") else path

    def look_up(self, path: str) -> Access:
        status = self._scanned.pop(path, None)
        return self.access(status or self._connection.call(lambda session: session.look_up(path)))

    def read_link(self, path: str) -> str:
        return self._connection.call(lambda session: session.read_link(path))

    def access(self, status: RemoteStatus) -> Access:
        mode = status.st_mode if status.permissions is not None else status.st_mode & ~0o777
        return Access(mode, _name(status.owner), _name(status.group))

    @cached_property
    def _home(self) -> str:
        return self._connection.call(lambda session: session.resolve("."))


def _name(shown: str | None) -> str | None:
    """A number means somebody else on another machine."""
    return None if shown is None or shown.isdecimal() else shown
